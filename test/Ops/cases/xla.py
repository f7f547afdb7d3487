"""The nodes that only XLA can run."""

import numpy as np
import tensorflow as tf
from harness import case, composite, i32, normal
from jaxlib.mlir.dialects import stablehlo
from tensorflow.compiler.tf2xla.ops import gen_xla_ops as raw
from tensorflow.compiler.xla import xla_data_pb2

SCALAR = tf.TensorSpec([])


def compiled(kind, build, **arrays):
    @composite(kind)
    def call(**tensors):
        return tf.function(build, jit_compile=True, autograph=False)(**tensors)

    call.__name__ = kind
    return case(call, **arrays)


def trace(function, count=2):
    return tf.function(function, autograph=False).get_concrete_function(*[SCALAR] * count)


def numbers(kind, **fields):
    return getattr(xla_data_pb2, kind + "DimensionNumbers")(**fields).SerializeToString()


def xla_products():
    dot = numbers(
        "Dot",
        lhs_contracting_dimensions=[1],
        rhs_contracting_dimensions=[2],
        lhs_batch_dimensions=[2],
        rhs_batch_dimensions=[0],
    )
    pair = {"a": normal(3, 4, 2), "b": normal(2, 5, 4)}
    yield compiled("XlaDot", lambda a, b: raw.xla_dot(a, b, dot, b""), **pair)
    yield compiled("XlaDotV2", lambda a, b: raw.xla_dot_v2(a, b, dot, b"", tf.float32), **pair)
    yield compiled("XlaEinsum", lambda a, b: raw.xla_einsum(a, b, "ijb,bkj->ik"), **pair)
    layout = numbers(
        "Convolution",
        input_feature_dimension=2,
        input_spatial_dimensions=[1],
        kernel_input_feature_dimension=1,
        kernel_output_feature_dimension=0,
        kernel_spatial_dimensions=[2],
        output_feature_dimension=1,
        output_spatial_dimensions=[2],
    )
    window = [2], [[2, 1]], [3], [1], 2, layout, b""
    pair = {"a": normal(3, 5, 4), "b": normal(6, 2, 3)}
    yield compiled("XlaConv", lambda a, b: raw.xla_conv(a, b, *window), **pair)
    yield compiled("XlaConvV2", lambda a, b: raw.xla_conv_v2(a, b, *window, tf.float32), **pair)
    x = normal(3, 3)
    yield compiled("XlaSvd", lambda x: raw.xla_svd(x, 100, 1e-7, b"")[0], x=x)
    yield compiled(
        "XlaSelfAdjointEig", lambda x: raw.xla_self_adjoint_eig(x, False, 100, 1e-7)[0], x=x
    )


def xla_reductions():
    x, y = normal(4, 5), normal(4, 5)
    add, greater = trace(lambda a, b: a + b), trace(lambda a, b: a > b)
    both = trace(lambda a, b, c, d: (a + c, tf.maximum(b, d)), 4)
    yield compiled("XlaReduce", lambda x: raw.xla_reduce(x, 0.0, [1], add), x=x)
    for kind, op in [("", raw.xla_variadic_reduce), ("V2", raw.xla_variadic_reduce_v2)]:
        yield compiled(
            "XlaVariadicReduce" + kind,
            lambda x, y, op=op: op([x, y], [0.0, -np.inf], [0], both),
            x=x,
            y=y,
        )
    padding = [[1, 0], [0, 2]]
    yield compiled(
        "XlaReduceWindow",
        lambda x: raw.xla_reduce_window(x, 0.0, [2, 3], [1, 2], [1, 1], [2, 1], padding, add),
        x=x,
    )
    yield compiled(
        "XlaSelectAndScatter",
        lambda x, y: raw.xla_select_and_scatter(x, [2, 3], [1, 1], padding, y, 0.0, greater, add),
        x=x,
        y=y,
    )
    yield compiled("XlaSort", lambda x: raw.xla_sort(x), x=x)
    yield compiled("XlaKeyValueSort", lambda x, y: raw.xla_key_value_sort(x, y), x=x, y=y)
    yield compiled("XlaVariadicSort", lambda x: raw.xla_variadic_sort([x], 0, greater, True), x=x)


def xla_others():
    x, at = normal(4, 5), i32([[3], [-1], [1], [9]])
    rows = numbers(
        "Gather", offset_dims=[1], collapsed_slice_dims=[0], start_index_map=[0], index_vector_dim=1
    )
    yield compiled("XlaGather", lambda x, i: raw.xla_gather(x, i, [1, 3], rows, False), x=x, i=at)
    places = numbers(
        "Scatter",
        update_window_dims=[1],
        inserted_window_dims=[0],
        scatter_dims_to_operand_dims=[0],
        index_vector_dim=1,
    )
    times = trace(lambda a, b: a * b)
    yield compiled(
        "XlaScatter", lambda x, i: raw.xla_scatter(x, i, x, times, places, False), x=x, i=at
    )
    yield compiled("XlaPad", lambda x: raw.xla_pad(x, 7.0, [1, -1], [0, 2], [0, 1]), x=x)
    yield compiled(
        "XlaBroadcastHelper", lambda x, y: raw.xla_broadcast_helper(x, y, [0]), x=x, y=normal(4)
    )
    yield compiled("XlaReducePrecision", lambda x: raw.xla_reduce_precision(x, 4, 2), x=x)
    yield compiled("XlaOptimizationBarrier", lambda x: raw.xla_optimization_barrier([x]), x=x)
    yield compiled("XlaSharding", lambda x: raw.xla_sharding(x), x=x)
    for algorithm in [1, 2]:
        yield compiled(
            "XlaRngBitGenerator",
            lambda s, a=algorithm: raw.xla_rng_bit_generator(a, s, [3, 2], tf.uint32),
            s=np.uint64([5, 7]),
        )

    module = b"""func.func public @main(%x: tensor<4x5xf32>) -> tensor<4x5xf32> {
      %y = stablehlo.sine %x : tensor<4x5xf32>
      return %y : tensor<4x5xf32>
    }"""
    artifact = stablehlo.serialize_portable_artifact_str(module, "1.0.0")
    yield compiled(
        "XlaCallModule",
        lambda x: raw.xla_call_module([x], 9, artifact, [[4, 5]], [tf.float32], platforms=["CPU"]),
        x=x,
    )


FAMILIES = [xla_products, xla_reductions, xla_others]
