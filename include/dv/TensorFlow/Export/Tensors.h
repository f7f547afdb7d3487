// Writes TensorFlow's TensorProto, and names the tensors of a GraphDef.

#ifndef DV_TENSORFLOW_EXPORT_TENSORS_H
#define DV_TENSORFLOW_EXPORT_TENSORS_H

#include "dv/Dialect/DV.h"
#include "dv/Runtime/Tensor.h"
#include "dv/TensorFlow/Format/graph.pb.h"

namespace dv {

format::Tensor encodeTensor(const rt::Tensor &tensor);

/// The nodes that `exportGraphDef` makes for an entry's ports, in their order.
/// Each has its port's name, as far as TensorFlow allows.
struct GraphPorts {
  explicit GraphPorts(EntryOp entry);
  std::vector<std::string> inputs, outputs;
};

} // namespace dv

#endif // DV_TENSORFLOW_EXPORT_TENSORS_H
