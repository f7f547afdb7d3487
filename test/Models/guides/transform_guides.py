"""After TensorFlow Transform's examples.

The library needs Apache Beam for its analysis. So these write with plain ops what its mappers
leave in a serving graph, where each analyzer has become a constant or a vocabulary file.
"""

import tensorflow as tf
from tf_keras import layers
from users.common import normal, request, save, signature, start, strings, write_lines
from users.tabular import example


def load_vocabulary(path, words, buckets):
    """As `tft.apply_vocabulary`."""
    index = tf.lookup.TextFileIndex
    lines = tf.lookup.TextFileInitializer(
        write_lines(path, words), tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER
    )
    return tf.lookup.StaticVocabularyTable(lines, buckets)


def census_from_examples(folder):
    """Scaling, a vocabulary and an optional feature, in a transform graph that is loaded back."""
    start(141)
    table = load_vocabulary(folder.with_suffix(".txt"), ["private", "state", "self"], 1)
    specs = {
        "age": tf.io.FixedLenFeature([], tf.float32),
        "work": tf.io.FixedLenFeature([], tf.string),
        "years": tf.io.VarLenFeature(tf.float32),
    }

    @signature(examples=([None], tf.string))
    def transform(examples):
        raw = tf.io.parse_example(examples, specs)
        years = raw["years"]
        years = tf.SparseTensor(years.indices, years.values, [years.dense_shape[0], 1])
        years = tf.squeeze(tf.sparse.to_dense(years, 0.0), 1)
        low, high, spread = tf.constant(17.0), tf.constant(90.0), tf.sqrt(6.5)
        return {
            "age": tf.where(low < high, (raw["age"] - low) / (high - low), tf.sigmoid(raw["age"])),
            "years": tf.where(tf.not_equal(spread, 0), (years - 10) / spread, years - 10),
            "work": table.lookup(tf.strings.strip(raw["work"])),
        }

    save(folder.with_suffix(".transform"), [table], serving_default=transform)
    loaded, dense = tf.saved_model.load(str(folder.with_suffix(".transform"))), layers.Dense(1)

    @signature(examples=([None], tf.string))
    def serve(examples):
        x = loaded.signatures["serving_default"](examples=examples)
        x = tf.concat([tf.stack([x["age"], x["years"]], 1), tf.one_hot(x["work"], 4)], 1)
        return {"probability": tf.sigmoid(dense(x))}

    save(folder, [loaded, dense], serving_default=serve)
    people = [
        example(age=[30.0], work=[b" state"], years=[12.0]),
        example(age=[64.0], work=[b"none"]),
    ]
    return [request(examples=strings(batch)) for batch in (people[1:], people)]


def sentiment_from_tfidf(folder):
    """As `tft.tfidf`, with sparse term counts."""
    rng = start(142)
    table = load_vocabulary(folder.with_suffix(".txt"), ["the", "film", "good", "bad", "not"], 1)
    weights = tf.Variable(normal(rng, 6, 1))
    idf = tf.math.log(101.0 / (1.0 + tf.constant([90.0, 60, 30, 20, 40, 99]))) + 1

    @signature(review=([None], tf.string))
    def serve(review):
        ids = table.lookup(tf.compat.v1.string_split(review, ".,!?() "))
        rows = ids.indices[:, 0]
        keys, _, counts = tf.unique_with_counts(rows * 6 + ids.values)
        sizes = tf.sparse.reduce_sum(ids.with_values(tf.ones_like(rows, tf.float32)), 1)
        scores = (
            tf.cast(counts, tf.float32) / tf.gather(sizes, keys // 6) * tf.gather(idf, keys % 6)
        )
        terms = tf.sparse.reorder(
            tf.SparseTensor(tf.stack([keys // 6, keys % 6], 1), scores, [ids.dense_shape[0], 6])
        )
        return {"logit": tf.sparse.sparse_dense_matmul(terms, weights)}

    save(folder, [table, weights], serving_default=serve)
    reviews = ["the film, the good film!", "", "not bad (not good)"]
    return [request(review=strings(batch)) for batch in (reviews[:1], reviews)]


def taxi_buckets(folder):
    """As `tft.bucketize`, `scale_to_z_score_per_key` and `hash_strings`."""
    rng = start(143)
    keys, means = tf.constant(["card", "cash"]), tf.constant([14.0, 9.0])
    dense = layers.Dense(2)

    @signature(miles=([None], tf.float32), fare=([None], tf.float32), payment=([None], tf.string))
    def serve(miles, fare, payment):
        bucket = tf.searchsorted([[0.5, 1.0, 2.5]], miles[None], side="right", out_type=tf.int64)[0]
        matches = tf.equal(payment[:, None], keys[None])
        key = tf.argmax(tf.cast(matches, tf.int32), 1)
        fare = tf.where(tf.reduce_any(matches, 1), (fare - tf.gather(means, key)) / 4, 0.0)
        hashed = tf.strings.to_hash_bucket_strong(payment, 5, [3, 7])
        fare = tf.where(tf.math.is_nan(fare), 0.0, fare)
        x = tf.concat([tf.one_hot(bucket, 4), tf.one_hot(hashed, 5), fare[:, None]], 1)
        return {"tip": dense(x), "bucket": bucket}

    save(folder, [dense], serving_default=serve)
    payments = strings(["cash", "other", "card", "cash"])
    return [
        request(miles=abs(2 * normal(rng, n)), fare=12 + normal(rng, n), payment=payments[:n])
        for n in (1, 4)
    ]


MODELS = [census_from_examples, sentiment_from_tfidf, taxi_buckets]
