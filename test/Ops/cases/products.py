"""Matrix products, linear algebra and Fourier transforms."""

import itertools

import numpy as np
import tensorflow as tf
from harness import (
    Constant,
    case,
    composite,
    f32,
    failing,
    i32,
    in_session,
    normal,
    sample,
    text,
    uniform,
)


def products():
    for rows, depth, columns in [
        (1, 5, 1),
        (7, 33, 65),
        (13, 1, 16),
        (50, 64, 130),
        (0, 3, 2),
        (2, 0, 3),
    ]:
        yield case("MatMul", a=normal(rows, depth), b=normal(depth, columns))
        yield case("MatMul", a=normal(rows, depth), b=normal(depth, columns).view(Constant))
    for a, b in itertools.product([False, True], repeat=2):
        yield case("MatMul", a=normal(4, 4), b=normal(4, 4), transpose_a=a, transpose_b=b)
    for dtype in ["float64", "int32", "complex64"]:
        yield case("MatMul", a=sample(dtype, 3, 4), b=sample(dtype, 4, 9))
    yield case("MatMul", a=f32([[0, 1], [np.inf, 1]]), b=f32([[np.inf, 1], [1, np.nan]]))
    yield failing("MatMul", a=normal(2, 3), b=normal(4, 2))
    yield case("BatchMatMul", x=normal(2, 3, 7, 4), y=normal(2, 3, 5, 4), adj_y=True)
    yield case("BatchMatMulV2", x=normal(2, 1, 4, 3), y=normal(3, 4, 5), adj_x=True)
    yield case("BatchMatMulV2", x=normal(2, 7, 4), y=normal(4, 20))
    yield case("BatchMatMulV3", x=normal(1, 4), y=normal(3, 4, 2), Tout="float32")


def einsums():
    extents = dict(a=2, b=3, c=4, d=5)
    for equation in [
        "ab,bc->ac",
        "abc,cd->abd",
        "abc,adc->cdb",
        "ab,cd->cadb",
        "ab,ab->",
        "abc,bd->d",
        "aab->ba",
        "abc->ca",
        "a->aa",
        "aba,ac->bc",
    ]:
        inputs = [normal(*map(extents.get, term)) for term in equation.split("->")[0].split(",")]
        yield case("Einsum", inputs=inputs, equation=equation)
    yield case(
        "Einsum", inputs=[normal(2, 1, 3, 4), normal(5, 4, 2)], equation="...ab,...bc->...ac"
    )
    yield case("Einsum", inputs=[normal(3, 2, 4), normal(4)], equation="a...b,b->...a")
    yield failing("Einsum", inputs=[normal(2, 3), normal(4, 2)], equation="ab,bc->ac")
    yield case("Cross", a=normal(2, 3), b=normal(2, 3))
    yield case("SparseMatMul", a=normal(3, 4), b=normal(2, 4), transpose_b=True)


@composite("Svd")
def singular_values(x, full):
    # The signs of the vectors are free.
    return [abs(part) for part in tf.raw_ops.Svd(input=x, full_matrices=full)]


@composite("SelfAdjointEigV2")
def eigenvalues(x):
    return [abs(part) for part in tf.raw_ops.SelfAdjointEigV2(input=x)]


def linear_algebra():
    for dtype in ["float32", "complex128"]:
        x = sample(dtype, 2, 3, 3)
        positive = x @ x.conj().swapaxes(1, 2) + 3 * np.eye(3, dtype=dtype)
        square, rhs = x + 4 * np.eye(3, dtype=dtype), sample(dtype, 2, 3, 2)
        yield case("Cholesky", input=positive)
        for op in ["MatrixDeterminant", "LogMatrixDeterminant"]:
            yield case(op, input=x)
        for adjoint in [False, True]:
            yield case("MatrixInverse", input=square, adjoint=adjoint)
            yield case("MatrixSolve", matrix=square, rhs=rhs, adjoint=adjoint)
            yield case(
                "MatrixTriangularSolve",
                matrix=square,
                rhs=rhs[0],
                adjoint=adjoint,
                lower=dtype == "float32",
            )
    # For a matrix with no factor, TensorFlow never writes the upper triangle.
    yield case(
        lambda x: tf.linalg.band_part(tf.linalg.cholesky(x), -1, 0), x=f32([[[1, 2], [2, 1]]])
    )
    yield failing("MatrixInverse", input=f32([[1, 2], [2, 4]]))
    for full in [False, True]:
        yield case("Qr", input=normal(2, 4, 3), full_matrices=full)
        yield case(singular_values, x=normal(2, 3, 4), full=full)
    for shape in [(2, 3, 0), (2, 0, 3)]:
        yield case(singular_values, x=normal(*shape), full=True)
    yield case(eigenvalues, x=normal(2, 3, 3))


def signals():
    for suffix, lengths in [("", [6]), ("", [7]), ("", [1]), ("2D", [3, 4]), ("3D", [2, 3, 5])]:
        for op in ["FFT", "IFFT"]:
            yield case(op + suffix, input=sample("complex64", 2, *lengths))
        longer = [length + 1 for length in lengths]
        yield case(f"RFFT{suffix}", input=normal(2, *longer), fft_length=lengths)
        spectrum = np.fft.rfftn(normal(2, *lengths), axes=range(1, len(lengths) + 1))
        yield case(f"IRFFT{suffix}", input=spectrum.astype("complex64"), fft_length=i32(lengths))
    yield failing("RFFT", input=normal(4), fft_length=[8])
    for squared in [False, True]:
        yield case(
            "AudioSpectrogram",
            input=normal(40, 2),
            window_size=12,
            stride=7,
            magnitude_squared=squared,
        )
    yield case("Mfcc", spectrogram=uniform(0, 9, 2, 3, 257), sample_rate=i32(16000))
    yield case(
        "Mfcc",
        spectrogram=uniform(0, 9, 1, 2, 33),
        sample_rate=8000,
        lower_frequency_limit=300,
        upper_frequency_limit=3000,
        filterbank_channel_count=8,
        dct_coefficient_count=8,
    )
    wav = in_session(lambda: tf.audio.encode_wav(uniform(-1, 1, 6, 2), 8000))
    for options in [{}, {"desired_channels": 3, "desired_samples": 8}, {"desired_samples": 2}]:
        yield case("DecodeWav", contents=text(wav), **options)
    for damaged in [wav[:-3], wav[:30], b"RIFF"]:
        yield failing("DecodeWav", contents=text(damaged))


FAMILIES = [products, einsums, linear_algebra, signals]
