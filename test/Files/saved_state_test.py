"""dv run --save-state and --load-state, with TensorFlow as the judge of what is written."""

import resource

import pytest
from Files.common import REQUEST, SCORER, flip, refusal, run, snapshot
from support import TARGETS, answer, assert_answers, dv

STEPS = [
    {"signature_name": "step", "inputs": {"word": word, "x": [x, 1.0]}}
    for word, x in [("a", 1.0), ("b", 2.0), ("a", 3.0), ("c", 4.0)]
]
DRAW = {"signature_name": "draw", "inputs": {}}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Each kind of state, among a frozen variable and a static table that are none."""
    import tensorflow as tf

    class Stateful(tf.Module):
        def __init__(self):
            lookup = tf.lookup
            self.scale = tf.Variable(2.0)
            self.ids = lookup.StaticHashTable(
                lookup.KeyValueTensorInitializer(["a", "b"], tf.constant([1, 2], tf.int64)), 3
            )
            self.total = tf.Variable([0.0, 0.0])
            self.text = tf.Variable("")
            self.history = tf.Variable(tf.zeros([0]), shape=[None])
            self.counts = lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
            self.sums = lookup.experimental.DenseHashTable(
                tf.int64, tf.float32, 0.0, empty_key=-1, deleted_key=-2, initial_num_buckets=4
            )

        @tf.function(input_signature=[tf.TensorSpec([], tf.string), tf.TensorSpec([2])])
        def step(self, word, x):
            key = self.ids.lookup(word[None])
            count, summed = self.counts.lookup(word) + 1, self.sums.lookup(key) + x[:1]
            self.counts.insert(word, count)
            self.sums.insert(key, summed)
            return {
                "count": count,
                "sum": summed,
                "total": self.total.assign_add(self.scale * x),
                "text": self.text.assign(self.text + word),
                "history": self.history.assign(tf.concat([self.history, x], 0)),
            }

        @tf.function(input_signature=[])
        def draw(self):
            return {"y": tf.random.uniform([2], seed=7)}

    folder, root = tmp_path_factory.mktemp("stateful"), Stateful()
    tf.saved_model.save(root, folder, {"step": root.step, "draw": root.draw})
    return folder


@pytest.mark.parametrize("target", TARGETS)
def test_a_run_goes_on_where_another_stopped(target, model, tmp_path):
    requests, state = [*STEPS[:2], DRAW, DRAW, *STEPS[2:], DRAW], tmp_path / "state"
    dv("compile", model, f"--target={target}", "-o", tmp_path / "m.dvm")
    whole = answer(tmp_path / "m.dvm", requests)
    assert whole[2] != whole[3] and all("outputs" in line for line in whole)
    both = f"--load-state={state}", f"--save-state={state}"
    parts = answer(tmp_path / "m.dvm", requests[:3], both[1])
    parts += answer(model, requests[3:5], *both)
    parts += answer(tmp_path / "m.dvm", requests[5:], *both)
    assert parts == whole


def test_tensorflow_reads_and_restores_it(model, tmp_path):
    import replay
    import tensorflow as tf

    answer(model, STEPS[:2], f"--save-state={tmp_path}/state")
    reader = tf.train.load_checkpoint(str(tmp_path / "state"))
    stored = {key: reader.get_tensor(key) for key in reader.get_variable_to_shape_map()}
    variables = [str(v) for k, v in stored.items() if k.endswith("/.ATTRIBUTES/VARIABLE_VALUE")]
    assert sorted(variables) == ["[1. 1. 2. 1.]", "[6. 4.]", "b'ab'"]
    assert [b"a", b"b"] in [v.tolist() for k, v in stored.items() if k.endswith("/table-keys")]

    dv("convert", model, "-o", tmp_path / "converted")
    converted = tf.saved_model.load(str(tmp_path / "converted"))
    tf.train.Checkpoint(converted).read(str(tmp_path / "state/state")).assert_consumed()
    live = replay.answers(replay.load(str(model)), STEPS)[2:]
    for request, wanted in zip(STEPS[2:], live):
        inputs = {name: tf.constant(value) for name, value in request["inputs"].items()}
        outputs = converted.signatures["step"](**inputs)
        got = {name: replay.encode(value.numpy()) for name, value in outputs.items()}
        assert_answers([{"outputs": got}], [wanted])


def write_counter(folder, name="v", kind="2xf32", extra=""):
    """Its input has no rank, so dv compiles it anew for each rank that a request has."""
    zero = "0.0" if kind.endswith("f32") else "0"
    element = kind.split("x")[1]
    (folder / "m.mlir").write_text(f"""
        !t = tensor<{kind}>
        dv.variable @{name} = dense<{zero}> : !t
        dv.variable @seen = dense<0> : tensor<i32>
        func.func @f(%x: tensor<*x{element}>) -> (!t, tensor<i32>) {{
          %old = dv.read @{name} : !t
          %new = graph.op "AddV2"(%old, %x) : (!t, tensor<*x{element}>) -> !t
          dv.assign @{name}, %new : !t
          %one = dv.constant dense<1> : tensor<i32>
          dv.assign_add @seen, %one : tensor<i32>
          %seen = dv.read @seen : tensor<i32>
          return %new, %seen : !t, tensor<i32>
        }}
        dv.entry "f" = @f ["x"] -> ["y", "seen"]
        {extra}""")
    return folder / "m.mlir"


def test_a_model_that_is_compiled_for_each_rank(tmp_path):
    counter, state = write_counter(tmp_path), tmp_path / "state"
    both = f"--load-state={state}", f"--save-state={state}"
    answer(counter, [], both[1])
    answer(counter, [{"inputs": 1}, {"inputs": [1, 2]}], *both)
    answer(counter, [], *both)
    assert answer(counter, [{"inputs": [1, 1]}], both[0]) == [{"outputs": {"y": [3, 4], "seen": 3}}]


MORE = """
    dv.variable @more = dense<0> : tensor<i32>
    func.func @g(%x: tensor<i32>) -> tensor<i32> {
      %old = dv.read @more : tensor<i32>
      dv.assign @more, %x : tensor<i32>
      return %old : tensor<i32>
    }
    dv.entry "g" = @g ["x"] -> ["y"]"""


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ({"name": "w"}, "it has no variable 'v'"),
        ({"kind": "3xf32"}, "'v' must be float32[2], not float32[3]"),
        ({"kind": "2xi32"}, "'v' must be float32[2], not int32[2]"),
        ({"extra": MORE}, "the model has no variable 'more'"),
    ],
)
def test_another_models_state_is_refused(saved, cause, tmp_path):
    answer(write_counter(tmp_path, **saved), [], f"--save-state={tmp_path}/state")
    said = refusal("run", write_counter(tmp_path), "--requests=-", f"--load-state={tmp_path}/state")
    assert cause in said and f"{tmp_path}/state" in said


def test_damage_never_changes_an_answer(tmp_path):
    compiled, state = tmp_path / "m.dvm", tmp_path / "state"
    dv("compile", SCORER, "-o", compiled)
    run(compiled, f"--save-state={state}")
    right, printed = run(compiled, f"--load-state={state}"), set()
    for path in state.glob("state.*"):
        data = path.read_bytes()
        for changed in [b"", data[:-1], *(flip(data, at) for at in range(0, len(data), 11))]:
            path.write_bytes(changed)
            printed.add(run(compiled, f"--load-state={state}", status=(0, 1), errors="replace"))
        path.write_bytes(data)
    assert '"earlier_calls": 1' in right and "" in printed and printed <= {"", right}


@pytest.mark.parametrize("target", ["file", "folder", "state with notes"])
def test_only_a_saved_state_is_replaced(target, tmp_path):
    path = tmp_path / "out"
    if target == "state with notes":
        run(SCORER, f"--save-state={path}")
    if target != "file":
        path.mkdir(exist_ok=True)
    (path if target == "file" else path / "notes").write_text("mine")
    before = snapshot(tmp_path)
    done = dv("run", SCORER, "--requests=-", f"--save-state={path}", stdin=REQUEST, status=(1,))
    assert "other than a saved state" in done.stderr and not done.stdout
    assert snapshot(tmp_path) == before


def test_a_full_disk_leaves_the_old_state(tmp_path):
    dv("compile", SCORER, "--target=reference", "-o", tmp_path / "m.dvm")
    flags = "--requests=-", f"--save-state={tmp_path}/state"
    dv("run", tmp_path / "m.dvm", *flags)
    before = snapshot(tmp_path)

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))

    said = refusal("run", tmp_path / "m.dvm", *flags, stdin=REQUEST, preexec_fn=limit_files)
    assert "File too large" in said and snapshot(tmp_path) == before
