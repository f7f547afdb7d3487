"""Tables and variables, which must load, learn, and survive being saved again."""

import numpy as np
import pytest
import replay
import tensorflow as tf
from conversion import (
    ask,
    check_everywhere,
    check_loaders,
    convert,
    edit_meta,
    outputs,
    save_graph,
    signature,
    tensorflow_answers,
    v1,
    write_graph,
)
from support import answer, assert_answers, dv

lookup = tf.lookup.experimental
WORDS = ["a", "b", "c", "d"]


def int64(values):
    return tf.constant(values, tf.int64)


# For each kind: how to make it, and four keys and values.
TABLES = {
    "mutable": (lambda: lookup.MutableHashTable(tf.string, tf.int64, -1), WORDS, [1, 2, 3, 4]),
    "of_vectors": (
        lambda: lookup.MutableHashTable(tf.int64, tf.float32, [0.0, -1.0]),
        [5, 6, 7, 8],
        [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0], [7.0, 8.0]],
    ),
    "anonymous": (
        lambda: lookup.MutableHashTable(tf.string, tf.int64, -1, experimental_is_anonymous=True),
        WORDS,
        [1, 2, 3, 4],
    ),
    "dense": (
        lambda: lookup.DenseHashTable(tf.string, tf.int64, -1, "", "$", initial_num_buckets=4),
        WORDS,
        [1, 2, 3, 4],
    ),
    "dense_of_vectors": (
        lambda: lookup.DenseHashTable(tf.int64, tf.float32, [0.0, -1.0], [0, 0], [-1, 0], 8),
        [[1, 0], [0, 1], [-1, 1], [2**40, 3]],
        [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0], [7.0, 8.0]],
    ),
}


def save_learner(folder, kind):
    """It has learned the first key. `learn` also counts its calls in a variable."""
    make, keys, values = TABLES[kind]
    root = tf.Module()
    root.table, root.lessons = make(), tf.Variable(0)
    table = root.table
    table.insert(tf.constant(keys[:1], table.key_dtype), tf.constant(values[:1], table.value_dtype))
    key_spec = table.key_dtype, [None, *np.shape(keys)[1:]]

    @signature(keys=key_spec, values=(table.value_dtype, [None, *np.shape(values)[1:]]))
    def learn(keys, values):
        table.insert(keys, values)
        return {"lessons": root.lessons.assign_add(1)}

    @signature(keys=key_spec)
    def find(keys):
        return {"values": table.lookup(keys), "size": table.size(), "lessons": root.lessons + 0}

    tf.saved_model.save(root, folder, {"learn": learn, "serving_default": find})
    return folder


def lesson(kind, position):
    _, keys, values = TABLES[kind]
    return ask({"keys": [keys[position]], "values": [values[position]]}, name="learn")


def learn_and_save_again(model, requests, folder):
    root = tf.saved_model.load(str(model))
    for request in requests:
        function = root.signatures[request["signature_name"]]
        function(**replay.feed(function, request["inputs"]))
    tf.saved_model.save(root, folder, root.signatures)
    return folder


@pytest.mark.parametrize("kind", TABLES)
def test_what_a_table_learns_survives_every_save(kind, tmp_path):
    """Saved, taught and saved again; converted; taught and saved again; converted again."""
    first = save_learner(tmp_path / "first", kind)
    everything = ask({"keys": TABLES[kind][1]})
    requests = [*everything, *lesson(kind, 3), *everything]
    check_everywhere(first, requests, tensorflow_answers(first, requests))

    second = learn_and_save_again(first, lesson(kind, 1), tmp_path / "second")
    clean = check_everywhere(second, requests, tensorflow_answers(second, requests))
    third = learn_and_save_again(clean, lesson(kind, 2), tmp_path / "third")
    expected = tensorflow_answers(first, lesson(kind, 1) + lesson(kind, 2) + requests)[2:]
    assert expected[0]["outputs"]["size"] == 3 and expected[0]["outputs"]["lessons"] == 2
    check_loaders(third, requests, expected)
    check_everywhere(third, requests, expected)


@pytest.mark.parametrize("kind", ["mutable", "dense"])
def test_checkpoints_of_the_output(kind, tmp_path):
    clean, _ = convert(save_learner(tmp_path / "model", kind))
    taught, fresh = (tf.saved_model.load(str(clean)) for _ in range(2))
    taught.signatures["learn"](keys=tf.constant(["c"]), values=int64([3]))
    tf.train.Checkpoint(fresh).restore(tf.train.Checkpoint(taught).save(str(tmp_path / "objects")))
    found = fresh.signatures["serving_default"](keys=tf.constant(WORDS))
    assert list(found["values"]) == [1, -1, 3, -1] and found["lessons"] == 1

    # The graph's own saver, over the model's checkpoint.
    with v1.Session(graph=tf.Graph()) as session:
        meta = v1.saved_model.load(session, ["serve"], str(clean))
        learn = meta.signature_def["learn"]
        feeds = {learn.inputs["keys"].name: ["d"], learn.inputs["values"].name: [4]}
        session.run(learn.outputs["lessons"].name, feeds)
        path = {meta.saver_def.filename_tensor_name: str(clean / "variables/variables")}
        session.run(meta.saver_def.save_tensor_name, path)
    expected = outputs({"values": [1, -1, -1, 4], "size": 2, "lessons": 1})
    assert_answers(replay.answers(replay.load_graph(str(clean)), ask({"keys": WORDS})), expected)


@pytest.mark.parametrize("dtype", [tf.int32, tf.int64, tf.string])
def test_a_dense_table_has_tensorflows_buckets(dtype, tmp_path):
    """Through growth, collisions and removals, and for the reserved keys too."""
    root = tf.Module()

    def key(numbers):
        return tf.as_string(numbers) if dtype == tf.string else tf.cast(numbers, dtype)

    empty, deleted = (key(tf.constant(n)).numpy() for n in (-99, 99))
    root.table = lookup.DenseHashTable(dtype, tf.float32, -1.0, empty, deleted, 4)

    @signature(add=tf.int32, remove=tf.int32)
    def step(add, remove):
        root.table.insert(key(add), tf.cast(add, tf.float32))
        root.table.remove(key(remove))
        keys, values = root.table.export()
        found = root.table.lookup(key(tf.range(-20, 20)))
        return {"keys": keys, "values": values, "size": root.table.size(), "found": found}

    tf.saved_model.save(root, tmp_path / "model", step)
    random = np.random.RandomState(1)
    lines = [{k: random.randint(-20, 20, 3).tolist() for k in ("add", "remove")} for _ in range(25)]
    requests = ask(*lines, {"add": [-99], "remove": []}, {"add": [], "remove": [99]})
    expected = tensorflow_answers(tmp_path / "model", requests)
    assert [("error" in line) for line in expected[-3:]] == [False, True, True]
    check_everywhere(tmp_path / "model", requests, expected)


def test_a_graph_is_saved_again_with_its_state(tmp_path):
    with v1.Session(graph=tf.Graph()) as session:
        x, total = v1.placeholder(tf.float32, (), "x"), v1.get_variable("total", initializer=1.0)
        session.run(total.initializer)
        save_graph(
            session, tmp_path / "model", {"x": x}, {"y": tf.add(total.assign_add(x), 0, "y")}
        )
    clean, _ = convert(tmp_path / "model")
    with v1.Session(graph=tf.Graph()) as session:
        v1.saved_model.load(session, ["serve"], str(clean))
        assert session.run("y:0", {"x:0": 10}) == 11
        ends = [{name: session.graph.get_tensor_by_name(f"{name}:0")} for name in "xy"]
        again = save_graph(session, tmp_path / "again", *ends)
    loaded = replay.load_graph(str(again))
    assert_answers(replay.answers(loaded, ask({"x": 100.0})), outputs({"y": 111.0}))


def test_one_name_in_two_containers(tmp_path):
    raw = tf.raw_ops
    with v1.Session(graph=tf.Graph()) as session:
        x, fills, parts = v1.placeholder(tf.int64, (), "x"), [], []
        for container, value in [("one", 1), ("other", 10)]:
            names = {"container": container, "shared_name": "same"}
            variable = raw.VarHandleOp(dtype=tf.int64, shape=(), **names)
            table = raw.HashTableV2(key_dtype=tf.int64, value_dtype=tf.int64, **names)
            fills += [
                raw.AssignVariableOp(resource=variable, value=int64(value)),
                raw.InitializeTableV2(
                    table_handle=table, keys=int64([0]), values=int64([value * 2])
                ),
            ]
            read = raw.ReadVariableOp(resource=variable, dtype=tf.int64)
            parts.append((read, raw.LookupTableFindV2(table_handle=table, keys=x, default_value=x)))
        results = {"variables": parts[0][0] + parts[1][0], "tables": parts[0][1] + parts[1][1]}
        save_graph(session, tmp_path / "model", {"x": x}, results, main_op=tf.group(fills))
    check_everywhere(tmp_path / "model", ask({"x": 0}), outputs({"variables": 11, "tables": 22}))


def test_reference_tables(tmp_path):
    raw = tf.raw_ops
    (tmp_path / "words.txt").write_text("a\nb\n")
    with v1.Session(graph=tf.Graph()) as session:
        x, missing = v1.placeholder(tf.string, [None], "x"), int64(-1)
        types = {"key_dtype": tf.string, "value_dtype": tf.int64}
        listed, filed = raw.HashTable(**types), raw.HashTable(**types)
        learned = raw.MutableHashTable(**types)
        dense = raw.MutableDenseHashTable(empty_key="", value_dtype=tf.int64, initial_num_buckets=8)
        path = tf.constant(str(tmp_path / "words.txt"))
        fills = [
            raw.InitializeTable(table_handle=listed, keys=["b"], values=int64([7])),
            raw.InitializeTableFromTextFile(
                table_handle=filed, filename=path, key_index=-2, value_index=-1
            ),
        ]

        def find(table):
            return raw.LookupTableFind(table_handle=table, keys=x, default_value=missing)

        inserts = [
            raw.LookupTableInsert(table_handle=table, keys=x, values=find(filed) + 10)
            for table in (learned, dense)
        ]
        with tf.control_dependencies(inserts):
            results = {"listed": find(listed), "learned": find(learned), "dense": find(dense)}
            results["size"] = raw.LookupTableSize(table_handle=learned)
        options = {"main_op": tf.group(fills), "assets_collection": [path]}
        save_graph(session, tmp_path / "model", {"x": x}, results, **options)
    expected = outputs({"listed": [7, -1], "learned": [11, 9], "dense": [11, 9], "size": 2})
    check_everywhere(tmp_path / "model", ask({"x": ["b", "z"]}), expected)


def build_lookup():
    x = v1.placeholder(tf.string, [None], "x")
    table = v1.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(WORDS, [1, 2, 3, 4]), -1)
    return {"x": x}, {"y": tf.identity(table.lookup(x), "y")}


LOOKUP = ask({"x": ["d", "z"]}), outputs({"y": [4, -1]})


@pytest.mark.parametrize("where", ["collection", "nowhere", "beside a main op"])
def test_an_initializer_that_is_no_main_op(where, tmp_path):
    with v1.Session(graph=tf.Graph()) as session:
        ends = build_lookup()
        if where == "nowhere":
            session.graph.clear_collection(v1.GraphKeys.TABLE_INITIALIZERS)
        main_op = tf.no_op() if where == "beside a main op" else None
        model = save_graph(session, tmp_path / "model", *ends, main_op=main_op)
    assert "error" in tensorflow_answers(model, LOOKUP[0])[0]
    said = dv("check", model, status=(1,)).stdout
    assert "leaves those tables empty" in said and "remedy: dv convert" in said
    assert dv("check", check_everywhere(model, *LOOKUP)).stdout == "no findings\n"


@pytest.mark.parametrize("named", ["y", "y,init_all_tables"])
def test_a_frozen_graphs_tables(named, tmp_path):
    with tf.Graph().as_default() as graph:
        build_lookup()
        v1.tables_initializer()
    model = write_graph(graph.as_graph_def(), tmp_path / "graph.pb")
    check_everywhere(model, *LOOKUP, f"--outputs={named}")


@pytest.mark.parametrize("resource", [False, True])
def test_a_hub_module_has_no_saver_and_no_tags(resource, tmp_path):
    with v1.Session(graph=tf.Graph()) as session:
        x = v1.placeholder(tf.int32, [None], "x")
        options = {"use_resource": resource, "partitioner": v1.fixed_size_partitioner(2)}
        rows = v1.get_variable("rows", initializer=tf.reshape(tf.range(8.0), (4, 2)), **options)
        bias = v1.get_variable("bias", initializer=0.5, use_resource=resource)
        session.run(v1.global_variables_initializer())
        y = tf.gather(tf.convert_to_tensor(rows), x) + bias
        model = save_graph(session, tmp_path / "model", {"x": x}, {"y": y}, tags=[])
    edit_meta(model, lambda meta: meta.ClearField("saver_def"))
    check_everywhere(model, ask({"x": [3, 0]}), outputs({"y": [[6.5, 7.5], [0.5, 1.5]]}))


def test_overlapping_slices_are_refused(tmp_path):
    """They have as many elements as the variable, but leave its last one out."""
    with v1.Session(graph=tf.Graph()) as session:
        x = v1.placeholder(tf.float32, [4], "x")
        y = x + v1.get_variable("v", initializer=tf.ones(4))
        session.run(v1.global_variables_initializer())
        model = save_graph(session, tmp_path / "model", {"x": x}, {"y": y})
    tf.raw_ops.SaveV2(
        prefix=str(model / "variables/variables"),
        tensor_names=["v", "v"],
        shape_and_slices=["4 0,2", "4 1,2"],
        tensors=[tf.ones(2), tf.ones(2)],
    )
    refusal = dv("convert", model, "-o", tmp_path / "clean", status=(1,)).stderr
    assert "the slices of 'v' overlap" in refusal


def test_contents_that_dv_cannot_restore_are_refused(tmp_path):
    """A queue stands in for a third party's table."""

    class Store(tf.saved_model.experimental.TrackableResource):
        def _create_resource(self):
            return tf.raw_ops.FIFOQueueV2(component_types=[tf.int32], shared_name="store")

        def _serialize_to_tensors(self):
            return {"size": tf.raw_ops.QueueSizeV2(handle=self.resource_handle)}

        def _restore_from_tensors(self, restored):
            return tf.no_op()

    root = tf.Module()
    root.store = Store()
    handle = root.store.resource_handle
    size = signature(x=tf.int32)(lambda x: {"y": x + tf.raw_ops.QueueSizeV2(handle=handle)})
    tf.saved_model.save(root, tmp_path / "model", size)
    said = dv("convert", tmp_path / "model", "-o", tmp_path / "clean", status=(1,)).stderr
    assert "the checkpoint holds the contents of this FIFOQueueV2" in said


def test_run_answers_the_entries_that_it_can(tmp_path):
    root = tf.Module()
    root.gain = tf.Variable(2.0)

    @signature(path=(tf.string, []))
    def save(path):
        tf.raw_ops.Save(filename=path, tensor_names=["gain"], data=[root.gain])
        return {"path": path}

    @signature(x=tf.float32)
    def unreadable(x):
        return {"y": tf.raw_ops.Merge(inputs=[x, x + 1]).output}

    scale = signature(x=tf.float32)(lambda x: {"y": x * root.gain})
    entries = {"scale": scale, "serving_default": save, "unreadable": unreadable}
    tf.saved_model.save(root, tmp_path / "model", entries)
    requests = [{"inputs": {"x": [1.0]}}, *ask({"x": [1.0]}, name="unreadable")]
    answers = answer(tmp_path / "model", requests + ask({"x": [3.0]}, name="scale"))
    assert "Save, which reads or writes files" in answers[0]["error"]
    assert "Merge" in answers[1]["error"]
    assert answers[2] == {"outputs": {"y": [6.0]}}
    chosen = "--entry=scale", "--entry=serving_default", "--requests=-"
    assert "Save" in dv("run", tmp_path / "model", *chosen, status=(1,)).stderr
