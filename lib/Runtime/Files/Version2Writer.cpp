// Makes the FlatBuffer of Program.fbs.
//
// A table's children must be in the buffer before it is. Each is made in a
// statement of its own, since the order in which arguments are evaluated would
// otherwise decide the bytes.

#include "Files/ProgramFile.h"
#include "Host/Hashing.h"
#include "Program_generated.h"

#include <algorithm>

using namespace dv::rt;
using flatbuffers::Offset;

namespace {

class Version2Writer {
public:
  explicit Version2Writer(dvm::DataWriter &data) : data(data) {}

  std::string encode(const Program &program) {
    auto constants = addAll<fb::Tensor>(program.constants);
    auto globals = addAll<fb::Global>(program.globals);
    auto kernels = addAll<fb::Kernel>(program.kernels);
    auto images = addAll<fb::Image>(program.images);
    auto initializers = addAll<fb::Function>(program.initializers);
    auto entries = addAll<fb::Function>(program.entries);
    fb::FinishProgramBuffer(
        builder,
        fb::CreateProgram(builder, static_cast<uint8_t>(program.target),
                          program.allowsTf32 != 0, constants, globals, kernels,
                          images, initializers, entries));
    return {reinterpret_cast<const char *>(builder.GetBufferPointer()),
            builder.GetSize()};
  }

private:
  /// The builder would abort at its limit.
  void checkRoom(size_t bytes) const {
    constexpr size_t kMargin = 1 << 20;
    if (builder.GetSize() + bytes + kMargin > FLATBUFFERS_MAX_BUFFER_SIZE)
      fail("the program is over 2 GB without its constants; compile fewer "
           "entries at once with --entry");
  }

  Offset<flatbuffers::String> add(const std::string &text) {
    checkRoom(text.size());
    return builder.CreateSharedString(text);
  }
  /// An empty string or list is left out.
  Offset<flatbuffers::String> addText(const std::string &text) {
    return text.empty() ? 0 : add(text);
  }
  template <typename T>
  Offset<flatbuffers::Vector<T>> addList(const std::vector<T> &items) {
    checkRoom(items.size() * sizeof(T));
    return items.empty() ? 0 : builder.CreateVector(items);
  }
  template <typename Stored, typename Items>
  Offset<flatbuffers::Vector<Offset<Stored>>> addAll(const Items &items) {
    std::vector<Offset<Stored>> offsets;
    offsets.reserve(items.size());
    for (const auto &item : items)
      offsets.push_back(add(item));
    return addList(offsets);
  }

  fb::Blob addBlob(std::string_view bytes) {
    return {data.add(bytes), bytes.size(), fingerprint(bytes)};
  }

  Offset<fb::TensorType> add(const TensorType &type) {
    return fb::CreateTensorType(builder, static_cast<uint8_t>(type.dtype),
                                addList(type.shape));
  }

  Offset<fb::Tensor> add(const Tensor &tensor) {
    std::string_view elements(tensor.getBytes(), tensor.getByteSize());
    if (tensor.getDType() == DType::String) {
      std::string &bytes = data.own();
      for (const std::string &text : tensor.strings()) {
        uint64_t length = text.size();
        bytes.append(reinterpret_cast<const char *>(&length), sizeof length);
      }
      for (const std::string &text : tensor.strings())
        bytes += text;
      elements = bytes;
    }
    fb::Blob blob = addBlob(elements);
    return fb::CreateTensor(
        builder, add(TensorType{tensor.getDType(), tensor.getShape()}), &blob);
  }

  Offset<fb::Attribute> add(const Attributes::value_type &attribute) {
    using Kind = fb::AttributeKind;
    auto name = addText(attribute.first);
    const Attribute &value = attribute.second;
    if (const auto *integer = std::get_if<int64_t>(&value))
      return fb::CreateAttribute(builder, name, Kind::Integer, *integer);
    if (const auto *real = std::get_if<double>(&value))
      return fb::CreateAttribute(builder, name, Kind::Real,
                                 std::bit_cast<int64_t>(*real));
    if (const auto *text = std::get_if<std::string>(&value))
      return fb::CreateAttribute(builder, name, Kind::Text, 0, addText(*text));
    if (const auto *integers = std::get_if<std::vector<int64_t>>(&value))
      return fb::CreateAttribute(builder, name, Kind::Integers, 0, 0,
                                 addList(*integers));
    return fb::CreateAttribute(
        builder, name, Kind::Texts, 0, 0, 0,
        addAll<flatbuffers::String>(std::get<std::vector<std::string>>(value)));
  }

  Offset<fb::Instruction> add(const Instruction &op) {
    auto node = addText(op.node), builtin = addText(op.builtin),
         message = addText(op.message), nodes = addText(op.nodes);
    auto attributes = addAll<fb::Attribute>(op.attributes);
    auto tensors = addList(op.tensors), indices = addList(op.indices),
         results = addList(op.results), releases = addList(op.releases);
    auto resultTypes = addAll<fb::TensorType>(op.resultTypes);
    auto slots = addList(op.slots);
    auto faults = addAll<flatbuffers::String>(op.faults);
    auto blocks = addAll<fb::Block>(op.blocks);
    return fb::CreateInstruction(builder, static_cast<uint8_t>(op.opcode), node,
                                 builtin, message, nodes, op.immediate,
                                 attributes, tensors, indices, results,
                                 resultTypes, slots, releases, faults, blocks);
  }

  Offset<fb::Block> add(const Block &block) {
    auto instructions = addAll<fb::Instruction>(block.instructions);
    auto arguments = addList(block.arguments), yields = addList(block.yields),
         releases = addList(block.releases);
    return fb::CreateBlock(builder, arguments, instructions, yields, releases);
  }

  Offset<fb::Port> add(const Port &port) {
    auto name = addText(port.name), tensorName = addText(port.tensorName);
    auto type = add(port.type);
    Offset<fb::Tensor> defaultValue;
    if (port.defaultValue)
      defaultValue = add(*port.defaultValue);
    // A scalar's shape is empty, but present.
    Offset<flatbuffers::Vector<int64_t>> declaredShape;
    if (port.declaredShape)
      declaredShape = builder.CreateVector(*port.declaredShape);
    return fb::CreatePort(builder, name, type, defaultValue, tensorName,
                          declaredShape);
  }

  Offset<fb::Function> add(const Function &function) {
    auto name = addText(function.name), method = addText(function.method);
    auto inputs = addAll<fb::Port>(function.inputs),
         outputs = addAll<fb::Port>(function.outputs);
    auto body = add(function.body);
    return fb::CreateFunction(builder, name, inputs, outputs,
                              function.registerCount, function.slotCount,
                              function.writesState, function.hasIndependentRows,
                              method, body);
  }

  Offset<fb::Global> add(const Global &global) {
    auto name = addText(global.name), tableKind = addText(global.tableKind);
    Offset<fb::TensorType> type;
    if (global.type)
      type = add(*global.type);
    auto attributes = addAll<fb::Attribute>(global.attributes);
    return fb::CreateGlobal(builder, name, static_cast<uint8_t>(global.kind),
                            type, global.initial, tableKind, attributes);
  }

  Offset<fb::KernelVariant> add(const KernelVariant &variant) {
    auto symbol = addText(variant.symbol);
    auto guardWords = addList(variant.guardWords);
    const Grid &grid = variant.grid;
    return fb::CreateKernelVariant(builder, symbol, grid.threads,
                                   grid.sharedBytes, grid.rows, grid.columns,
                                   guardWords, variant.guardLimit,
                                   variant.usesTensorCores, variant.splits);
  }

  Offset<fb::ExtentProduct> add(const ExtentProduct &extent) {
    return fb::CreateExtentProduct(builder, extent.factor,
                                   addList(extent.words));
  }

  Offset<fb::ProductShape> add(const ProductShape &shape) {
    auto batches = add(shape.batches), rows = add(shape.rows),
         columns = add(shape.columns), depthBytes = add(shape.depthBytes);
    return fb::CreateProductShape(builder, batches, rows, columns, depthBytes);
  }

  Offset<fb::Kernel> add(const Kernel &kernel) {
    auto name = addText(kernel.name);
    auto variants = addAll<fb::KernelVariant>(kernel.variants);
    Offset<fb::ProductShape> product;
    if (std::ranges::any_of(kernel.variants, &KernelVariant::usesTensorCores))
      product = add(kernel.product);
    return fb::CreateKernel(builder, name, kernel.cost, kernel.multiplyAdds,
                            kernel.destination, variants, product);
  }

  Offset<fb::Image> add(const Image &image) {
    fb::Blob code = addBlob(image.bytes);
    return fb::CreateImage(builder, addText(image.architecture), &code,
                           image.hasTensorCores);
  }

  dvm::DataWriter &data;
  flatbuffers::FlatBufferBuilder builder;
};

} // namespace

std::string dvm::encodeVersion2(const Program &program, DataWriter &data) {
  return Version2Writer(data).encode(program);
}
