// Reads TensorFlow's TensorProto.

#ifndef DV_TENSORFLOW_IMPORT_TENSORS_H
#define DV_TENSORFLOW_IMPORT_TENSORS_H

#include "dv/Runtime/Tensor.h"
#include "dv/TensorFlow/Format/graph.pb.h"

namespace dv {

/// The result may borrow from `proto`. Throws rt::Error if that is malformed,
/// or has a type that the runtime lacks.
rt::Tensor decodeTensor(const format::Tensor &proto);

} // namespace dv

#endif // DV_TENSORFLOW_IMPORT_TENSORS_H
