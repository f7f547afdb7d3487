// Mutates a SavedModel as a graph, so that most mutants get past the parser.

#include "dv/TensorFlow/Format/saved_model.pb.h"
#include "dv/TensorFlow/Rules/Rule.h"

#include <random>

using namespace dv;
namespace pb = google::protobuf;

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(char *bytes, size_t size, size_t maxSize);

namespace {

class Mutator {
public:
  explicit Mutator(unsigned seed) : random(seed) {}

  void mutate(format::MetaGraph &meta) {
    format::Graph &graph = *meta.mutable_graph_def();
    auto &functions = *graph.mutable_library()->mutable_function();
    auto &nodes = functions.empty() || below(4) == 0
                      ? *graph.mutable_node()
                      : *pick(functions).mutable_node_def();
    if (nodes.empty() || below(8) == 0)
      return mutateField(meta);
    format::Node &node = pick(nodes), other = pick(nodes);
    static std::vector<llvm::StringRef> kinds = listRules();
    switch (below(8)) {
    case 0: return node.set_op(pick(kinds).str());
    case 1:
      if (!node.input().empty())
        pick(*node.mutable_input()) = other.input().empty() || below(2) == 0
                                          ? other.name()
                                          : pick(*other.mutable_input());
      return;
    case 2:
      if (!other.attr().empty())
        (*node.mutable_attr())[pickKey(
            below(2) == 0 && !node.attr().empty() ? node : other)] =
            other.attr().at(pickKey(other));
      return;
    case 3: return mutateField(node);
    default:
      if (!node.attr().empty())
        mutateField(node.mutable_attr()->at(pickKey(node)));
    }
  }

private:
  int below(size_t count) { return static_cast<int>(random() % count); }
  template <typename List>
  auto pick(List &list) -> decltype(list[0]) {
    return list[below(list.size())];
  }
  /// A map's own order changes from run to run.
  std::string pickKey(const format::Node &node) {
    auto keys =
        llvm::to_vector_of<std::string>(llvm::make_first_range(node.attr()));
    llvm::sort(keys);
    return pick(keys);
  }
  int64_t pickInteger() {
    static constexpr int64_t kEdges[] = {
        64, 1000, INT32_MAX, INT32_MIN, 1LL << 40, INT64_MAX, INT64_MIN};
    return below(4) == 0 ? kEdges[below(std::size(kEdges))] : below(9) - 3;
  }
  std::string mutateText(std::string text) {
    size_t size = text.size(),
           room = size + (below(2) == 0 || size == 0 ? 8 : 0);
    text.resize(room);
    text.resize(LLVMFuzzerMutate(text.data(), size, room));
    return text;
  }

  /// Changes, adds or removes one field, at any depth.
  void mutateField(pb::Message &message) {
    const pb::Reflection &mirror = *message.GetReflection();
    const pb::Descriptor &type = *message.GetDescriptor();
    if (type.field_count() == 0)
      return;
    std::vector<const pb::FieldDescriptor *> present;
    mirror.ListFields(message, &present);
    const pb::FieldDescriptor *field =
        present.empty() || below(16) == 0
            ? type.field(below(type.field_count()))
            : pick(present);
    bool isList = field->is_repeated();
    int size = isList ? mirror.FieldSize(message, field) : 0;
    if (below(12) == 0)
      return size > 0 ? mirror.RemoveLast(&message, field)
                      : mirror.ClearField(&message, field);
    int at = size == 0 || below(8) == 0 ? -1 : below(size);
    auto set = [&](auto setOne, auto setItem, auto add, auto value) {
      if (at >= 0)
        (mirror.*setItem)(&message, field, at, value);
      else
        (mirror.*(isList ? add : setOne))(&message, field, value);
    };
#define DV_SET(TYPE, VALUE)                                                    \
  set(&pb::Reflection::Set##TYPE, &pb::Reflection::SetRepeated##TYPE,          \
      &pb::Reflection::Add##TYPE, VALUE)
    using Field = pb::FieldDescriptor;
    switch (field->cpp_type()) {
    case Field::CPPTYPE_MESSAGE:
      return mutateField(
          *(at >= 0  ? mirror.MutableRepeatedMessage(&message, field, at)
            : isList ? mirror.AddMessage(&message, field)
                     : mirror.MutableMessage(&message, field)));
    case Field::CPPTYPE_STRING:
      return DV_SET(
          String,
          mutateText(at >= 0  ? mirror.GetRepeatedString(message, field, at)
                     : isList ? ""
                              : mirror.GetString(message, field)));
    case Field::CPPTYPE_INT32:
      return DV_SET(Int32, static_cast<int32_t>(pickInteger()));
    case Field::CPPTYPE_INT64: return DV_SET(Int64, pickInteger());
    case Field::CPPTYPE_FLOAT:
      return DV_SET(Float,
                    below(8) == 0 ? NAN : static_cast<float>(pickInteger()));
    case Field::CPPTYPE_BOOL: return DV_SET(Bool, below(2) == 0);
    case Field::CPPTYPE_ENUM:
      return DV_SET(EnumValue, below(format::DT_UINT64 + 2));
    default: return;
    }
#undef DV_SET
  }

  std::mt19937 random;
};

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(char *bytes, size_t size,
                                          size_t maxSize, unsigned seed) {
  pb::LogSilencer quiet;
  format::SavedModel model;
  if (seed % 32 == 0 || !model.ParseFromArray(bytes, static_cast<int>(size)) ||
      model.meta_graphs().empty())
    return LLVMFuzzerMutate(bytes, size, maxSize);
  Mutator(seed).mutate(*model.mutable_meta_graphs(0));
  std::string mutant = model.SerializeAsString();
  return mutant.size() <= maxSize ? mutant.copy(bytes, maxSize) : size;
}
