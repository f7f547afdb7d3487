// Verifies the FlatBuffer of Program.fbs, and makes a Program of it.

#include "Files/ProgramFile.h"
#include "Program_generated.h"

#include <cstring>

using namespace dv::rt;

namespace {

class Version2Reader {
public:
  explicit Version2Reader(const dvm::DataSection &data) : data(data) {}

  Program read(const fb::Program *stored) {
    return {.target = toEnum(stored->target(), Target::CudaSim, "a target"),
            .allowsTf32 = stored->allows_tf32(),
            .constants = readAll(stored->constants()),
            .globals = readAll(stored->globals()),
            .kernels = readAll(stored->kernels()),
            .images = readAll(stored->images()),
            .initializers = readAll(stored->initializers()),
            .entries = readAll(stored->entries())};
  }

  static std::string read(const flatbuffers::String *text) {
    return text ? text->str() : "";
  }

  static TensorType read(const fb::TensorType *stored) {
    auto dtype = static_cast<DType>(stored->dtype());
    if (getName(dtype).empty())
      failOnUnknown("an element type");
    return {dtype, readNumbers(stored->shape())};
  }

  Tensor read(const fb::Tensor *stored) {
    TensorType type = read(stored->type());
    fb::Blob blob = copyBlob(stored->elements());
    if (type.dtype != DType::String)
      return data.getNumbers(type, blob.offset(), blob.fingerprint());
    std::string_view bytes = readBlob(blob);
    uint64_t count = countElements(type.shape);
    if (count > bytes.size() / sizeof(uint64_t))
      fail("it is damaged: a constant has too few strings");
    std::string_view text = bytes.substr(count * sizeof(uint64_t));
    std::vector<std::string> strings;
    for (uint64_t i = 0, length = 0; i < count; ++i) {
      std::memcpy(&length, &bytes[i * sizeof length], sizeof length);
      if (length > text.size())
        fail("it is damaged: a string is cut short");
      strings.emplace_back(text.substr(0, length));
      text.remove_prefix(length);
    }
    return Tensor::fromStrings(type.shape, std::move(strings));
  }

  Instruction read(const fb::Instruction *stored) {
    return {.opcode =
                toEnum(stored->opcode(), Opcode::LibraryCall, "an opcode"),
            .node = read(stored->node()),
            .builtin = read(stored->builtin()),
            .message = read(stored->message()),
            .nodes = read(stored->nodes()),
            .immediate = stored->immediate(),
            .attributes = readAttributes(stored->attributes()),
            .tensors = readNumbers(stored->tensors()),
            .indices = readNumbers(stored->indices()),
            .results = readNumbers(stored->results()),
            .resultTypes = readAll(stored->result_types()),
            .slots = readNumbers(stored->slots()),
            .releases = readNumbers(stored->releases()),
            .faults = readAll(stored->faults()),
            .blocks = readAll(stored->blocks())};
  }

  Block read(const fb::Block *stored) {
    return {readNumbers(stored->arguments()), readAll(stored->instructions()),
            readNumbers(stored->yields()), readNumbers(stored->releases())};
  }

  Port read(const fb::Port *stored) {
    Port port{.name = read(stored->name()),
              .type = read(stored->type()),
              .tensorName = read(stored->tensor_name())};
    if (stored->default_value())
      port.defaultValue = read(stored->default_value());
    if (stored->declared_shape())
      port.declaredShape = readNumbers(stored->declared_shape());
    return port;
  }

  Function read(const fb::Function *stored) {
    return {.name = read(stored->name()),
            .inputs = readAll(stored->inputs()),
            .outputs = readAll(stored->outputs()),
            .registerCount = stored->register_count(),
            .slotCount = stored->slot_count(),
            .writesState = stored->writes_state(),
            .hasIndependentRows = stored->has_independent_rows(),
            .method = read(stored->method()),
            .body = read(stored->body())};
  }

  Global read(const fb::Global *stored) {
    Global global{
        .name = read(stored->name()),
        .kind = toEnum(stored->kind(), Global::Kind::Asset, "a kind of global"),
        .initial = stored->initial(),
        .tableKind = read(stored->table_kind()),
        .attributes = readAttributes(stored->attributes())};
    if (stored->type())
      global.type = read(stored->type());
    return global;
  }

  static KernelVariant read(const fb::KernelVariant *stored) {
    return {read(stored->symbol()),
            {stored->threads(), stored->shared_bytes(), stored->rows(),
             stored->columns()},
            readNumbers(stored->guard_words()),
            stored->guard_limit(),
            stored->uses_tensor_cores(),
            stored->splits()};
  }

  static ExtentProduct read(const fb::ExtentProduct *stored) {
    return {stored->factor(), readNumbers(stored->words())};
  }

  static ProductShape read(const fb::ProductShape *stored) {
    if (!stored)
      return {};
    return {read(stored->batches()), read(stored->rows()),
            read(stored->columns()), read(stored->depth_bytes())};
  }

  Kernel read(const fb::Kernel *stored) {
    return {read(stored->name()),        stored->cost(),
            stored->multiply_adds(),     stored->destination(),
            readAll(stored->variants()), read(stored->product())};
  }

  Image read(const fb::Image *stored) {
    return {read(stored->architecture()),
            std::string(readBlob(copyBlob(stored->code()))),
            stored->has_tensor_cores()};
  }

private:
  template <typename T>
  using Tables = flatbuffers::Vector<flatbuffers::Offset<T>>;

  [[noreturn]] static void failOnUnknown(const char *what) {
    fail("it has ", what, " that this dv does not know; use a newer dv");
  }

  template <typename Enum>
  static Enum toEnum(uint8_t number, Enum last, const char *what) {
    if (number > static_cast<uint8_t>(last))
      failOnUnknown(what);
    return static_cast<Enum>(number);
  }

  // The verifier does not hold these two to the alignment of 64-bit numbers.

  template <typename T>
  static std::vector<T> readNumbers(const flatbuffers::Vector<T> *stored) {
    std::vector<T> numbers(stored ? stored->size() : 0);
    if (!numbers.empty())
      std::memcpy(numbers.data(), stored->Data(), numbers.size() * sizeof(T));
    return numbers;
  }
  static fb::Blob copyBlob(const void *stored) {
    fb::Blob blob;
    std::memcpy(&blob, stored, sizeof blob);
    return blob;
  }

  std::string_view readBlob(const fb::Blob &blob) const {
    return data.get(blob.offset(), blob.size(), blob.fingerprint());
  }

  /// A list that is absent is empty.
  template <typename T>
  auto readAll(const Tables<T> *stored)
      -> std::vector<decltype(read(stored->Get(0)))> {
    decltype(readAll(stored)) items;
    for (uint32_t i = 0; stored && i < stored->size(); ++i)
      items.push_back(read(stored->Get(i)));
    return items;
  }

  Attribute readValue(const fb::Attribute *stored) {
    switch (stored->kind()) {
    case fb::AttributeKind::Integer: return stored->number();
    case fb::AttributeKind::Real:
      return std::bit_cast<double>(stored->number());
    case fb::AttributeKind::Text: return read(stored->text());
    case fb::AttributeKind::Integers: return readNumbers(stored->integers());
    case fb::AttributeKind::Texts: return readAll(stored->texts());
    }
    failOnUnknown("a kind of attribute");
  }

  Attributes readAttributes(const Tables<fb::Attribute> *stored) {
    Attributes attributes;
    if (stored)
      for (const fb::Attribute *attribute : *stored)
        attributes[read(attribute->name())] = readValue(attribute);
    return attributes;
  }

  const dvm::DataSection &data;
};

} // namespace

Program dvm::decodeVersion2(std::string_view bytes, const DataSection &data) {
  // Each level of nesting is a block and an instruction.
  constexpr uint32_t kMaxTableDepth = 2 * kMaxBlockDepth + 4;
  // A table takes at least this, unless the file uses one table many times.
  constexpr size_t kLeastTableBytes = 8;
  const auto *start = reinterpret_cast<const uint8_t *>(bytes.data());
  bool isValid = bytes.size() < FLATBUFFERS_MAX_BUFFER_SIZE;
  if (isValid) {
    flatbuffers::Verifier verifier(start, bytes.size(), kMaxTableDepth,
                                   bytes.size() / kLeastTableBytes);
    isValid = fb::VerifyProgramBuffer(verifier);
  }
  if (!isValid)
    fail("its program is malformed or nests too deeply; compile the model "
         "again");
  return Version2Reader(data).read(fb::GetProgram(start));
}
