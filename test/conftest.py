import support  # noqa: F401  It sets up the environment before any test imports TensorFlow.
