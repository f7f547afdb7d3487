"""Pieces of deployed recommenders, rankers, graph networks, transformers and sequence models."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from .layers import mlp
from .registry import Case, Source, workload


@workload()
def app_factorization_machine(source: Source) -> Case:
    fields, values = 39, 5000
    factors = source.variable(0.1 * source.normal(fields * values, 16))
    biases = source.weight(fields * values)

    def score(features: tf.Tensor) -> tf.Tensor:
        keys = features + tf.range(fields) * values
        vectors = tf.nn.embedding_lookup(factors, keys)
        pairs = tf.square(tf.reduce_sum(vectors, 1)) - tf.reduce_sum(tf.square(vectors), 1)
        return tf.reduce_sum(tf.gather(biases, keys), 1) + 0.5 * tf.reduce_sum(pairs, 1)

    return score, [source.ids(values, 4096, fields)]


@workload()
def app_target_attention(source: Source) -> Case:
    """The Deep Interest Network weighs a user's history by its bearing on each candidate."""
    items = source.variable(source.normal(50000, 32))
    hidden, output = source.weight(128, 36), source.weight(36, 1)

    def attend(candidates: tf.Tensor, history: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        keys = tf.gather(items, history)
        queries = tf.broadcast_to(tf.gather(items, candidates)[:, None], tf.shape(keys))
        features = tf.concat([queries, keys, queries - keys, queries * keys], -1)
        logits = mlp(features, hidden, output)[..., 0]
        weights = tf.nn.softmax(tf.where(tf.sequence_mask(lengths, 50), logits, -1e9))
        return tf.reduce_sum(weights[..., None] * keys, 1)

    return attend, [source.ids(50000, 256), source.ids(50000, 256, 50), source.ids(50, 256) + 1]


@workload()
def app_feature_crosses(source: Source) -> Case:
    """The wide half of a wide and deep model."""
    buckets = 100000
    weights = source.weight(buckets, 1)
    boundaries = np.linspace(-2, 2, 17).tolist()

    def score(numbers: tf.Tensor, categories: tf.Tensor) -> tf.Tensor:
        bins = tf.raw_ops.Bucketize(input=numbers, boundaries=boundaries)
        columns = [tf.cast(bins, tf.int64), tf.cast(categories, tf.int64)]
        crosses = tf.sparse.cross_hashed(columns, buckets)
        return tf.nn.embedding_lookup_sparse(weights, crosses, None, combiner="sum")

    return score, [source.normal(4096, 4), source.ids(1000, 4096, 6)]


@workload()
def app_product_quantization(source: Source) -> Case:
    """Scores compressed vectors by looking up a table for each subspace."""
    subspaces = 16
    codebooks = source.weight(subspaces, 256, 8)
    codes = source.variable(source.bytes(50000, subspaces))

    def search(queries: tf.Tensor) -> tf.Tensor:
        tables = tf.einsum("bsd,scd->bsc", tf.reshape(queries, [-1, subspaces, 8]), codebooks)
        entries = tf.cast(codes, tf.int32) + 256 * tf.range(subspaces)
        parts = tf.gather(tf.reshape(tables, [-1, subspaces * 256]), entries, axis=1)
        return tf.reduce_sum(parts, -1)

    return search, [source.normal(2, subspaces * 8)]


@workload()
def app_tree_ensemble(source: Source) -> Case:
    """Boosted trees, each stored as a heap, descended one level at a time."""
    trees, depth = 200, 6
    nodes = 2 ** (depth + 1) - 1
    features = source.variable(source.ids(100, trees * nodes))
    thresholds, leaves = source.weight(trees * nodes), source.weight(trees * nodes)

    def predict(x: tf.Tensor) -> tf.Tensor:
        roots = tf.range(trees) * nodes
        node = tf.zeros((tf.shape(x)[0], trees), tf.int32)
        for _ in range(depth):
            values = tf.gather(x, tf.gather(features, roots + node), batch_dims=1)
            node = 2 * node + 1 + tf.cast(values > tf.gather(thresholds, roots + node), tf.int32)
        return tf.reduce_sum(tf.gather(leaves, roots + node), 1)

    return predict, [source.normal(512, 100)]


@workload()
def app_late_interaction(source: Source) -> Case:
    """ColBERT's ranking: each token of the query takes its best match in a passage."""
    passages = source.variable(source.normal(1000, 80, 128).astype(np.float16))
    lengths = source.variable(source.ids(60, 1000) + 20)

    def rank(query: tf.Tensor, candidates: tf.Tensor) -> tf.Tensor:
        tokens = tf.math.l2_normalize(tf.cast(tf.gather(passages, candidates), tf.float32), -1)
        similarity = tf.einsum("qd,ptd->pqt", tf.math.l2_normalize(query, -1), tokens)
        present = tf.sequence_mask(tf.gather(lengths, candidates), 80)[:, None]
        return tf.reduce_sum(tf.reduce_max(tf.where(present, similarity, -1.0), 2), 1)

    return rank, [source.normal(32, 128), source.ids(1000, 200)]


@workload()
def app_diverse_reranking(source: Source) -> Case:
    """Picks results one by one, by maximal marginal relevance."""

    def rerank(vectors: tf.Tensor, relevance: tf.Tensor) -> tf.Tensor:
        vectors = tf.math.l2_normalize(vectors, -1)
        redundancy = tf.zeros_like(relevance)
        picks = tf.TensorArray(tf.int32, 50)
        for rank in tf.range(50):
            best = tf.argmax(0.3 * relevance - 0.7 * redundancy, output_type=tf.int32)
            picks = picks.write(rank, best)
            relevance = tf.where(tf.range(tf.size(relevance)) == best, -1e9, relevance)
            redundancy = tf.maximum(redundancy, tf.linalg.matvec(vectors, vectors[best]))
        return picks.stack()

    return rerank, [source.normal(1000, 128), source.normal(1000)]


@workload()
def app_graph_attention(source: Source) -> Case:
    """A GAT layer of four heads, with a softmax over each node's incoming edges."""
    kernel = source.weight(64, 64)
    sending, receiving = source.weight(4, 16), source.weight(4, 16)

    def propagate(nodes: tf.Tensor, edges: tf.Tensor) -> tf.Tensor:
        count = tf.shape(nodes)[0]
        senders, receivers = tf.unstack(edges, axis=1)
        values = tf.reshape(nodes @ kernel, [-1, 4, 16])
        logits = tf.nn.leaky_relu(
            tf.gather(tf.reduce_sum(values * sending, -1), senders)
            + tf.gather(tf.reduce_sum(values * receiving, -1), receivers)
        )
        largest = tf.math.unsorted_segment_max(logits, receivers, count)
        weights = tf.exp(logits - tf.gather(largest, receivers))
        weights /= tf.gather(tf.math.unsorted_segment_sum(weights, receivers, count), receivers)
        messages = weights[..., None] * tf.gather(values, senders)
        return tf.nn.elu(tf.math.unsorted_segment_sum(messages, receivers, count))

    return propagate, [source.normal(5000, 64), source.ids(5000, 40000, 2)]


@workload()
def app_rotary_decoding_step(source: Source) -> Case:
    """One token's grouped-query attention over a cached prefix, with rotary positions."""
    prefix, groups, width = 2048, 4, 64
    keys = source.variable(source.normal(groups, prefix, width))
    values = source.variable(source.normal(groups, prefix, width))
    gain, projection = source.weight(1024), source.weight(1024, 1536)

    def rotate(x: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
        frequencies = 10000.0 ** (-np.arange(0, width, 2) / width)
        angles = tf.cast(position, tf.float32) * frequencies.astype(np.float32)
        cos, sin = tf.cos(angles), tf.sin(angles)
        first, second = tf.split(x, 2, -1)
        return tf.concat([first * cos - second * sin, second * cos + first * sin], -1)

    def step(x: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
        position = positions[0]
        x *= tf.math.rsqrt(tf.reduce_mean(tf.square(x), -1, keepdims=True) + 1e-6) * gain
        query, key, value = tf.split(tf.reshape(x @ projection, [groups, 6, width]), [4, 1, 1], 1)
        all_keys = tf.concat([keys[:, :position], rotate(key, position)], 1)
        all_values = tf.concat([values[:, :position], value], 1)
        scores = tf.matmul(rotate(query, position), all_keys, transpose_b=True) / 8
        return tf.nn.softmax(scores) @ all_values

    return step, [source.normal(1, 1024), np.array([2000], np.int32)]


@workload()
def app_shifted_windows(source: Source) -> Case:
    """Swin's attention, within 7 by 7 windows and with a bias for relative position."""
    projection, biases = source.weight(96, 288), source.weight(169, 3)
    rows, columns = np.divmod(np.arange(49), 7)
    offsets = (rows[:, None] - rows + 6) * 13 + columns[:, None] - columns + 6

    def attend(x: tf.Tensor) -> tf.Tensor:
        x = tf.reshape(tf.roll(x, [-3, -3], [1, 2]), [-1, 8, 7, 8, 7, 96])
        windows = tf.reshape(tf.transpose(x, [0, 1, 3, 2, 4, 5]), [-1, 49, 96])
        heads = tf.transpose(tf.reshape(windows @ projection, [-1, 49, 3, 3, 32]), [2, 0, 3, 1, 4])
        queries, keys, values = tf.unstack(heads)
        scores = tf.matmul(queries * 32**-0.5, keys, transpose_b=True)
        scores += tf.transpose(tf.gather(biases, offsets), [2, 0, 1])
        y = tf.transpose(tf.nn.softmax(scores) @ values, [0, 2, 1, 3])
        y = tf.transpose(tf.reshape(y, [-1, 8, 8, 7, 7, 96]), [0, 1, 3, 2, 4, 5])
        return tf.roll(tf.reshape(y, [-1, 56, 56, 96]), [3, 3], [1, 2])

    return attend, [source.normal(1, 56, 56, 96)]


@workload()
def app_mixture_of_experts(source: Source) -> Case:
    """A Switch layer, which routes tokens with one-hot tensors and drops those over capacity."""
    experts, capacity = 8, 80
    router = source.weight(256, experts)
    first, second = source.weight(experts, 256, 512), source.weight(experts, 512, 256)

    def route(x: tf.Tensor) -> tf.Tensor:
        gates = tf.nn.softmax(x @ router)
        chosen = tf.one_hot(tf.argmax(gates, -1), experts)
        slots = tf.cast(tf.cumsum(chosen, exclusive=True), tf.int32)
        dispatch = chosen[..., None] * tf.one_hot(slots, capacity)
        outputs = tf.nn.silu(tf.einsum("tec,td->ecd", dispatch, x) @ first) @ second
        return tf.einsum("tec,ecd->td", dispatch * gates[..., None], outputs)

    return route, [source.normal(512, 256)]


@workload()
def app_nucleus_filter(source: Source) -> Case:
    """The distribution for top-p sampling, after a penalty for repetition."""
    vocabulary = 32000

    def truncate(logits: tf.Tensor, history: tf.Tensor) -> tf.Tensor:
        seen = tf.reduce_any(tf.one_hot(history, vocabulary, True, False), 1)
        logits = tf.where(seen, tf.where(logits > 0, logits / 1.3, logits * 1.3), logits) / 0.3
        ordered = tf.sort(logits, direction="DESCENDING")
        inside = tf.cumsum(tf.nn.softmax(ordered), 1, exclusive=True) < 0.9
        cutoff = tf.reduce_min(tf.where(inside, ordered, np.inf), 1, keepdims=True)
        return tf.nn.softmax(tf.where(logits < cutoff, -1e9, logits))

    return truncate, [source.normal(4, vocabulary), source.ids(vocabulary, 4, 32)]


@workload(dynamic=(0, 1))
def app_kalman_filter(source: Source) -> Case:
    """Follows many points in a plane, each at a nearly constant velocity."""
    motion = (np.eye(4) + np.eye(4, k=2)).astype(np.float32)

    def step(state: tuple[tf.Tensor, tf.Tensor], seen: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        mean = tf.linalg.matvec(motion, state[0])
        covariance = tf.matmul(tf.matmul(motion, state[1]), motion.T) + 0.01 * tf.eye(4)
        gain = covariance[:, :, :2] @ tf.linalg.inv(covariance[:, :2, :2] + tf.eye(2))
        mean += tf.linalg.matvec(gain, seen - mean[:, :2])
        return mean, covariance - gain @ covariance[:, :2]

    def track(observations: tf.Tensor) -> tf.Tensor:
        count = tf.shape(observations)[1]
        means, _ = tf.scan(step, observations, (tf.zeros((count, 4)), tf.eye(4, 4, [count])))
        return means

    return track, [source.normal(200, 64, 2)]


@workload(dynamic=(0, 1))
def app_rolling_median(source: Source) -> Case:
    """A Hampel filter: scores outliers by the median and median deviation of their windows."""

    def score(series: tf.Tensor) -> tf.Tensor:
        windows = tf.signal.frame(series, 25, 1)
        median = tf.sort(windows)[..., 12]
        deviation = tf.sort(tf.abs(windows - median[..., None]))[..., 12]
        return (windows[..., 12] - median) / (1.4826 * deviation)

    return score, [source.normal(8, 2000)]


@workload(dynamic=(0, 1))
def app_viterbi_tagging(source: Source) -> Case:
    """The best path through a linear-chain conditional random field."""
    transitions = source.weight(17, 17)

    def decode(emissions: tf.Tensor) -> tf.Tensor:
        steps = tf.transpose(emissions, [1, 0, 2])
        scores = steps[0]
        pointers = tf.TensorArray(tf.int32, tf.shape(steps)[0] - 1)
        for i in tf.range(1, tf.shape(steps)[0]):
            paths = scores[:, :, None] + transitions
            pointers = pointers.write(i - 1, tf.argmax(paths, 1, tf.int32))
            scores = tf.reduce_max(paths, 1) + steps[i]
        last = tf.argmax(scores, 1, tf.int32)
        earlier = tf.scan(follow, pointers.stack(), last, reverse=True)
        return tf.transpose(tf.concat([earlier, last[None]], 0))

    def follow(tags: tf.Tensor, pointers: tf.Tensor) -> tf.Tensor:
        return tf.gather(pointers, tags, batch_dims=1)

    return decode, [source.normal(32, 128, 17)]


@workload()
def app_fuzzy_matching(source: Source) -> Case:
    """The Levenshtein distances of pairs of names."""

    def compare(names: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
        first = tf.strings.unicode_decode(names, "UTF-8").to_sparse()
        second = tf.strings.unicode_decode(others, "UTF-8").to_sparse()
        return tf.edit_distance(first, second)

    letters = (source.ids(26, 8000, 30) + ord("a")).astype(np.uint8)
    lengths = source.ids(22, 8000) + 8
    words = np.array([row[:length].tobytes() for row, length in zip(letters, lengths)], object)
    return compare, [words[:4000], words[4000:]]


@workload()
def app_token_packing(source: Source) -> Case:
    """Trims and joins ragged pairs of segments into BERT's ids, mask and segment ids."""

    def pack(tokens: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        segments = tf.RaggedTensor.from_row_lengths(tokens, lengths)
        questions, passages = segments[0::2, :30], segments[1::2, :95]
        shape = [questions.nrows(), 1]
        first = tf.concat([tf.fill(shape, 101), questions, tf.fill(shape, 102)], 1)
        second = tf.concat([passages, tf.fill(shape, 102)], 1)
        ids = tf.concat([first, second], 1)
        types = tf.concat([tf.zeros_like(first), tf.ones_like(second)], 1)
        padded = [each.to_tensor(shape=[None, 128]) for each in (ids, tf.ones_like(ids), types)]
        return tf.stack(padded)

    lengths = source.ids(120, 1024) + 5
    # Ids stay small, so that a wrong mask is not lost in the relative error.
    return pack, [source.ids(500, int(lengths.sum())), lengths]
