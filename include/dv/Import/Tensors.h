// Reads TensorFlow's TensorProto.

#ifndef DV_IMPORT_TENSORS_H
#define DV_IMPORT_TENSORS_H

#include "dv/Format/graph.pb.h"
#include "dv/Runtime/Tensor.h"

namespace dv {

/// The result may borrow from `proto`. Throws rt::Error if that is malformed,
/// or has a type that the runtime lacks.
rt::Tensor decodeTensor(const format::Tensor &proto);

} // namespace dv

#endif // DV_IMPORT_TENSORS_H
