"""TensorFlow Serving's warmup records, written field by field since its package is large."""

import tensorflow as tf

FILE = "assets.extra/tf_serving_warmup_requests"


def field(number, *parts):
    data, header = b"".join(parts), [number << 3 | 2]
    length = len(data)
    while length > 127:
        header.append(length & 127 | 128)
        length >>= 7
    return bytes([*header, length]) + data


def model_spec(signature):
    """The model's name comes last, where protobuf puts the fields that dv does not know."""
    return field(1, field(3, signature.encode()) if signature else b"", field(1, b"my_model"))


def predict(signature, **inputs):
    tensors = {name: tf.make_tensor_proto(value) for name, value in sorted(inputs.items())}
    entries = [
        field(2, field(1, name.encode()), field(2, tensor.SerializeToString()))
        for name, tensor in tensors.items()
    ]
    return field(6, field(1, model_spec(signature), *entries))


def examples(*serialized):
    return field(2, field(1, *(field(1, example) for example in serialized or [b""])))


def classify(signature, *serialized):
    return field(2, field(1, model_spec(signature), examples(*serialized)))


def multi_inference(*signatures):
    return field(4, field(1, *(field(1, model_spec(name)) for name in signatures), examples()))


def write_warmup(model, records):
    (model / FILE).parent.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(model / FILE)) as writer:
        for record in records:
            writer.write(record)
    return model


def read_warmup(model):
    return [record.numpy() for record in tf.data.TFRecordDataset(str(model / FILE))]
