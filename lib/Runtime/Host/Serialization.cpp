// Tensors to strings and back. A sparse tensor is three strings: its indices,
// its values and its shape.

#include "BuiltinTable.h"
#include "Host/Sparse.h"
#include "Host/TensorProto.h"
#include "Strided.h"

using namespace dv::rt;

static void parseTensor(Call &call) {
  const TensorType &type = call.resultTypes[0];
  Tensor tensor = parseTensorProto(call.text(0), type.dtype);
  if (call.get<int64_t>("_any_rank", 0))
    tensor = tensor.reshape({tensor.size()});
  if (!type.admits(tensor.getShape()))
    fail("the serialized tensor has the shape ", toString(tensor.getShape()),
         ", and the model expects ", toString(type.shape));
  call.results = {tensor};
}

static void writeSparseParts(std::initializer_list<Tensor> parts,
                             std::vector<std::string> &messages) {
  for (const Tensor &part : parts)
    messages.push_back(writeTensorProto(part, /*packsStrings=*/true));
}

static void serializeSparse(Call &call) {
  std::vector<std::string> messages;
  writeSparseParts({call.input(0, 2), call.input(1, 1), call.input(2, 1)},
                   messages);
  call.addStrings(std::move(messages));
}

/// Each position along the first axis becomes a sparse tensor of its own.
static void serializeSparseRows(Call &call) {
  Sparse sparse(call, 0);
  if (sparse.rank() < 2)
    fail("a batch of sparse tensors needs a rank of 2 or more");
  for (int64_t entry = 0; entry < sparse.size(); ++entry) {
    Shape position = sparse.at(entry);
    for (int64_t axis = 0; axis < sparse.rank(); ++axis)
      checkIndex(position[axis], sparse.shape[axis]);
    if (entry > 0 && position <= sparse.at(entry - 1))
      fail("the index ", toString(position), " is repeated or out of order");
  }
  int64_t rank = sparse.rank() - 1, next = 0;
  Tensor result = call.addZeros({sparse.shape[0], 3});
  Tensor shape = Tensor::fromIntegers(DType::I64, {rank},
                                      std::span(sparse.shape).subspan(1));
  for (int64_t row = 0; row < sparse.shape[0]; ++row) {
    int64_t first = next;
    Shape indices;
    for (; next < sparse.size() && sparse.at(next)[0] == row; ++next) {
      Shape position = sparse.at(next);
      indices.insert(indices.end(), position.begin() + 1, position.end());
    }
    std::vector<std::string> messages;
    writeSparseParts(
        {Tensor::fromIntegers(DType::I64, {next - first, rank}, indices),
         sliceRows(sparse.values, first, next - first), shape},
        messages);
    std::ranges::move(messages, &result.strings()[3 * row]);
  }
}

/// The input's axes before the last become the first ones of the result, whose
/// other extents are the largest among the parts.
static void deserializeSparse(Call &call) {
  const Tensor &input = call.input(0);
  if (input.getRank() == 0 || input.getShape().back() != 3 || input.size() == 0)
    fail("expected three strings for each of one or more sparse tensors");
  DType dtype = call.resultTypes[1].dtype;
  Shape batch(input.getShape().begin(), input.getShape().end() - 1), indices;
  std::optional<Shape> largest;
  std::vector<Tensor> values;
  forEachPosition(batch, [&](const Shape &outer) {
    const std::string *messages = &input.strings()[3 * values.size()];
    Sparse part(parseTensorProto(messages[0], DType::I64),
                parseTensorProto(messages[1], dtype),
                parseTensorProto(messages[2], DType::I64));
    if (!largest)
      largest = part.shape;
    if (largest->size() != part.shape.size())
      fail("the sparse tensors differ in rank");
    for (int64_t axis = 0; axis < part.rank(); ++axis)
      (*largest)[axis] = std::max((*largest)[axis], part.shape[axis]);
    for (int64_t entry = 0; entry < part.size(); ++entry)
      for (const Shape &coordinates : {outer, part.at(entry)})
        indices.insert(indices.end(), coordinates.begin(), coordinates.end());
    values.push_back(part.values);
  });
  Shape shape = batch;
  shape.insert(shape.end(), largest->begin(), largest->end());
  Tensor joined = joinRows(values, dtype, {});
  call.addIntegers(indices, Shape{joined.size(), std::ssize(shape)});
  call.results.push_back(joined);
  call.addIntegers(shape);
}

void dv::rt::addSerializationBuiltins(BuiltinTable &table) {
  table["DeserializeManySparse"] = table["DeserializeSparse"] =
      deserializeSparse;
  table["ParseTensor"] = parseTensor;
  table["SerializeManySparse"] = serializeSparseRows;
  table["SerializeSparse"] = serializeSparse;
  table["SerializeTensor"] = [](Call &call) {
    call.addStrings({writeTensorProto(call.input(0), /*packsStrings=*/false)},
                    Shape());
  };
}
