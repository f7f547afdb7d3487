"""After the tutorials of TensorFlow Recommenders."""

import numpy as np
import tensorflow as tf
import tensorflow_recommenders as tfrs
import tf_keras
from tf_keras import layers
from users.common import normal, request, save, signature, start, strings

USERS = [str(i) for i in range(1, 9)]
FILMS = [f"{a} {b}" for a in ("Red", "Last", "Quiet", "Lost") for b in ("River", "Train", "Star")]


def make_tower(names):
    lookup = layers.StringLookup(vocabulary=names, mask_token=None)
    return tf_keras.Sequential([lookup, layers.Embedding(len(names) + 1, 6)])


def embed_films(batch):
    tower = make_tower(FILMS)
    return tower, tf.data.Dataset.from_tensor_slices(FILMS).batch(batch).map(
        lambda x: (x, tower(x))
    )


def brute_force_retrieval(folder):
    """The index as the retrieval tutorial saves it."""
    start(131)
    index = tfrs.layers.factorized_top_k.BruteForce(make_tower(USERS), k=4)
    index.index_from_dataset(embed_films(5)[1])
    index(tf.constant(["4"]))
    tf.saved_model.save(index, str(folder))
    return [request(input_1=strings(batch)) for batch in (["4"], ["1", "42", "7"])]


def streaming_retrieval(folder):
    """Scores the candidates a batch at a time, leaving out those already seen."""
    start(132)
    users, films = make_tower(USERS), make_tower(FILMS)
    films(tf.constant(FILMS))

    @signature(user=([None], tf.string), seen=([None, 2], tf.string))
    def serve(user, seen):
        candidates = tf.data.Dataset.from_tensor_slices(FILMS).batch(5).map(lambda x: (x, films(x)))
        scores, titles = index.index_from_dataset(candidates).query_with_exclusions(user, seen)
        return {"scores": scores, "titles": titles}

    index = tfrs.layers.factorized_top_k.Streaming(users, k=3)
    save(folder, [users, films, index._counter], serving_default=serve)
    return [
        request(user=strings(USERS[:n]), seen=strings(FILMS[: 2 * n]).reshape(n, 2)) for n in (1, 4)
    ]


def deep_and_cross_ranker(folder):
    start(133)
    users, films = make_tower(USERS), make_tower(FILMS)
    vectorize = layers.TextVectorization(20)
    vectorize.adapt(FILMS)
    words = tf_keras.Sequential(
        [vectorize, layers.Embedding(20, 4, mask_zero=True), layers.GlobalAveragePooling1D()]
    )
    times = tf_keras.Sequential(
        [layers.Discretization(np.linspace(0, 1e9, 5).tolist()), layers.Embedding(6, 4)]
    )
    crosses = [tfrs.layers.dcn.Cross(), tfrs.layers.dcn.Cross(projection_dim=3, diag_scale=0.1)]
    head = tfrs.layers.blocks.MLP([8, 1])

    @signature(user=([None], tf.string), film=([None], tf.string), time=([None], tf.int64))
    def serve(user, film, time):
        x = tf.concat([users(user), films(film), words(film), times(time)], 1)
        return {"rating": head(crosses[1](x, crosses[0](x)))}

    save(folder, [users, films, words, times, crosses, head], serving_default=serve)
    return [
        request(user=strings(USERS[:n]), film=strings(FILMS[:n]), time=np.arange(n) * 300_000_000)
        for n in (1, 5)
    ]


def dot_interaction_ranker(folder):
    """DLRM's interaction, over a list of candidates that it then sorts."""
    rng = start(134)
    tables = [layers.Embedding(10, 4) for _ in range(3)]
    bottom, top = (
        tfrs.layers.blocks.MLP([4]),
        tfrs.layers.blocks.MLP([6, 1], final_activation="sigmoid"),
    )
    interact = tfrs.layers.feature_interaction.DotInteraction()

    @signature(dense=([None, 5], tf.float32), ids=([None, 3], tf.int32))
    def serve(dense, ids):
        own = bottom(dense)
        vectors = [table(ids[:, i]) for i, table in enumerate(tables)] + [own]
        score = top(tf.concat([own, interact(vectors)], 1))[:, 0]
        return {"score": score, "order": tf.argsort(score, direction="DESCENDING")}

    save(folder, [tables, bottom, top], serving_default=serve)
    return [
        request(dense=normal(rng, n, 5), ids=rng.integers(0, 10, (n, 3), np.int32)) for n in (1, 6)
    ]


def sequential_retrieval_loss(folder):
    """A GRU over a history, and the retrieval task's loss with hard negatives."""
    start(135)
    history, films = tf_keras.Sequential([make_tower(FILMS), layers.GRU(6)]), make_tower(FILMS)
    task = tfrs.tasks.Retrieval(temperature=0.1, num_hard_negatives=2, remove_accidental_hits=True)

    @signature(watched=([None, 3], tf.string), label=([None], tf.string))
    def serve(watched, label):
        return {"loss": task(history(watched), films(label), candidate_ids=label)}

    save(folder, [history, films], serving_default=serve)
    watched, labels = strings(FILMS).reshape(4, 3), strings(FILMS[:3] + FILMS[:1])
    return [request(watched=watched[:n], label=labels[:n]) for n in (2, 4)]


MODELS = [
    brute_force_retrieval,
    streaming_retrieval,
    deep_and_cross_ranker,
    dot_interaction_ranker,
    sequential_retrieval_loss,
]
