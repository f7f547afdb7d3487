// Tensors from and to TensorFlow's TensorProto.

#ifndef DV_LIB_SERVER_MODELS_TENSORPROTOS_H
#define DV_LIB_SERVER_MODELS_TENSORPROTOS_H

#include "dv/Runtime/Tensor.h"

namespace tensorflow {
class TensorProto;
} // namespace tensorflow

namespace dv::server {

/// Takes the memory of `count` items from `allowance`, or refuses. A few bytes
/// of a request can name any shape, so its own size is no bound.
void spend(size_t &allowance, size_t count, size_t bytesEach);
/// The same for a tensor, which it then makes.
rt::Tensor allocateWithin(rt::DType dtype, const rt::Shape &shape,
                          size_t &allowance);

/// Fills a numeric tensor from little-endian bytes, which must be as many.
void copyRawElements(std::string_view bytes, const rt::Tensor &tensor);

rt::Tensor decodeTensor(const tensorflow::TensorProto &proto,
                        size_t &allowance);
/// The elements go in `tensor_content`, or else in the list for their type.
void encodeTensor(const rt::Tensor &tensor, bool asContent,
                  tensorflow::TensorProto &proto);

} // namespace dv::server

#endif // DV_LIB_SERVER_MODELS_TENSORPROTOS_H
