// Tensors from and to nested lists in JSON.

#ifndef DV_LIB_SERVER_REQUESTS_JSONTENSORS_H
#define DV_LIB_SERVER_REQUESTS_JSONTENSORS_H

#include "Requests/Json.h"
#include "dv/Runtime/Tensor.h"

namespace dv::server {

/// Whether it is `{"b64": "..."}`, which stands for a string.
bool isBase64Object(const JsonValue &value);
/// These fail on a value of another kind.
std::string readString(const JsonValue &value);
double readDouble(const JsonValue &value);
int64_t readInt64(const JsonValue &value);

/// The nesting gives the shape. `type.shape` supplies only the axes inside an
/// empty list, which cannot show them.
rt::Tensor readTensor(const JsonValue &value, const rt::TensorType &type);
/// The same for values that are stacked along a new axis 0.
rt::Tensor readRows(std::span<const JsonValue *const> rows,
                    const rt::TensorType &type);

/// A string that is not UTF-8 is always written in base64.
void writeString(JsonWriter &writer, std::string_view bytes, bool asBase64);

/// Writes a tensor's elements in order, in any number of pieces.
class TensorWriter {
public:
  /// Fails if JSON cannot hold the tensor.
  TensorWriter(const rt::Tensor &tensor, bool asBase64);

  /// Writes the next elements as lists of that shape.
  void write(JsonWriter &writer, std::span<const int64_t> shape);

private:
  void writeElement(JsonWriter &writer);

  const rt::Tensor &tensor;
  bool asBase64;
  size_t next = 0;
};

} // namespace dv::server

#endif // DV_LIB_SERVER_REQUESTS_JSONTENSORS_H
