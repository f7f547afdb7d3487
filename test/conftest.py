import pytest
import support  # noqa: F401  It sets up the environment before any test imports TensorFlow.


@pytest.fixture
def old_graph():
    """A TensorFlow 1 graph, whose control flow is Switch and Merge."""
    # Imported here, since most tests do not need it and it takes seconds.
    import tensorflow as tf

    tf.compat.v1.disable_control_flow_v2()
    with tf.Graph().as_default() as graph:
        yield graph
    tf.compat.v1.enable_control_flow_v2()
