// What TensorFlow's ops take and give, and the check of a node against that.

#include "dv/Dialect/Schema.h"

#include "dv/Dialect/Graph.h"
#include "dv/Dialect/Libraries.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;

/// Each word is `[name:][&][count*]type`, or `[name:][&]*types` for a list of
/// several types. `&` marks a reference, and a type is a number or an
/// attribute.
static SmallVector<ArgumentSpec, 0> parseArguments(StringRef text) {
  SmallVector<StringRef> words;
  text.split(words, ' ', -1, /*KeepEmpty=*/false);
  SmallVector<ArgumentSpec, 0> arguments;
  for (StringRef word : words) {
    ArgumentSpec &argument = arguments.emplace_back();
    if (word.contains(':'))
      std::tie(argument.name, word) = word.split(':');
    argument.isRef = word.consume_front("&");
    if (word.consume_front("*")) {
      argument.listAttr = word;
      continue;
    }
    if (word.contains('*'))
      std::tie(argument.countAttr, word) = word.split('*');
    if (!llvm::to_integer(word, argument.dtype))
      argument.typeAttr = word;
  }
  return arguments;
}

const Schema *dv::findSchema(StringRef kind) {
  struct Row {
    const char *name, *inputs, *outputs, *attributes;
    bool stateful, hasCpuKernel;
    int retiredAt;
  };
  static constexpr Row kRows[] = {
#define OP(...) {__VA_ARGS__},
#include "Schemas.def"
#include "TextSchemas.def"
#undef OP
  };
  static const llvm::StringMap<Schema> schemas = [] {
    llvm::StringMap<Schema> all;
    for (const Row &row : kRows) {
      Schema &schema = all[row.name];
      schema.inputs = parseArguments(row.inputs);
      schema.outputs = parseArguments(row.outputs);
      schema.stateful = row.stateful;
      schema.hasCpuKernel = row.hasCpuKernel;
      schema.retiredAt = row.retiredAt;
      for (StringRef attribute : llvm::split(row.attributes, ' ')) {
        auto [name, value] = attribute.split('=');
        if (!name.empty())
          schema.attributes.push_back(name);
        if (!value.empty())
          llvm::to_integer(value, schema.defaults[name]);
      }
    }
    return all;
  }();
  auto found = schemas.find(kind);
  return found == schemas.end() ? nullptr : &found->second;
}

bool dv::isTensorFlowTextOp(StringRef kind) {
  static constexpr StringLiteral kNames[] = {
#define OP(NAME, ...) NAME,
#include "TextSchemas.def"
#undef OP
  };
  return llvm::is_contained(kNames, kind);
}

static void derive(Builder builder, ArrayRef<ArgumentSpec> arguments,
                   TypeRange types, NamedAttrList &derived) {
  // The tensors can be dealt out only if one attribute sizes all the lists.
  llvm::SmallSetVector<StringRef, 2> sizes;
  size_t lists = 0;
  for (const ArgumentSpec &argument : arguments)
    for (StringRef size :
         {StringRef(argument.countAttr), StringRef(argument.listAttr)})
      if (!size.empty()) {
        sizes.insert(size);
        ++lists;
      }
  size_t singles = arguments.size() - lists;
  if (sizes.size() > 1 || types.size() < singles)
    return;
  size_t listSize = lists == 0 ? 0 : (types.size() - singles) / lists;

  for (const ArgumentSpec &argument : arguments) {
    bool single = argument.countAttr.empty() && argument.listAttr.empty();
    SmallVector<Type> elements = llvm::map_to_vector(
        types.take_front(single ? 1 : listSize),
        [](Type type) { return getElementTypeOrSelf(type); });
    types = types.drop_front(elements.size());
    if (!argument.listAttr.empty())
      derived.set(argument.listAttr, builder.getTypeArrayAttr(elements));
    if (!argument.countAttr.empty())
      derived.set(argument.countAttr,
                  builder.getI64IntegerAttr(std::ssize(elements)));
    if (!argument.typeAttr.empty() && !elements.empty())
      derived.set(argument.typeAttr, TypeAttr::get(elements[0]));
  }
}

NamedAttrList Schema::deriveAttributes(MLIRContext *context, TypeRange operands,
                                       TypeRange results) const {
  NamedAttrList derived;
  derive(Builder(context), inputs, operands, derived);
  derive(Builder(context), outputs, results, derived);
  return derived;
}

bool Schema::allowsAttribute(StringRef name) const {
  // TensorFlow lets any node have attributes that start with an underscore.
  return name.starts_with("_") || llvm::is_contained(attributes, name);
}

/// Checks that `count` tensors can be dealt out to `arguments`.
static LogicalResult verifyCount(graph::NodeOp node, StringRef noun,
                                 ArrayRef<ArgumentSpec> arguments,
                                 int64_t count) {
  int64_t known = 0;
  // For each attribute that is left out, how many lists it sizes.
  llvm::SmallDenseMap<StringRef, int64_t> open;
  for (const ArgumentSpec &argument : arguments) {
    StringRef size =
        argument.listAttr.empty() ? argument.countAttr : argument.listAttr;
    Attribute given = size.empty() ? nullptr : node.getOptions().get(size);
    if (size.empty())
      ++known;
    else if (auto types = dyn_cast_if_present<ArrayAttr>(given))
      known += std::ssize(types);
    else if (auto number = dyn_cast_if_present<IntegerAttr>(given))
      known += static_cast<int64_t>(number.getValue().getLimitedValue(INT_MAX));
    else
      ++open[size];
  }
  int64_t step = open.size() == 1 ? open.begin()->second : 1;
  bool fitsExactly = count == known;
  bool fitsWithLists =
      !open.empty() && count > known && (count - known) % step == 0;
  if (fitsExactly || fitsWithLists)
    return success();
  InFlightDiagnostic error = node.emitOpError() << node.getKind() << " has ";
  if (open.empty())
    error << known;
  else
    error << known << " + " << step << "n";
  return error << ' ' << noun << ", not " << count;
}

/// Whether a TensorFlow from 2.20 to 2.22 added this attribute to the op. IR
/// from the first release has those among the options, and not in
/// `dv.newer_options`, and as text it has no version to be upgraded by.
static bool isLaterAddition(StringRef kind, StringRef name) {
  if (kind == "BatchFunction")
    return llvm::is_contained<StringRef>(
        {"enable_batching_task_lazy_cancellation",
         "enable_priority_aware_batch_scheduler",
         "enable_priority_aware_batch_scheduler_resplit",
         "num_warmup_batch_threads", "per_criticality_batch_timeout_micros"},
        name);
  if (kind == "TensorListGetItem")
    return name == "Tshape";
  if (kind == "XlaCallModule")
    return name == "use_shardy_partitioner";
  if (kind.starts_with("XlaSparseDenseMatmul"))
    return name == "num_sparsecores_per_device" || name == "T";
  return false;
}

static LogicalResult verifyAttributeName(graph::NodeOp node,
                                         const Schema &schema, StringRef name) {
  if (schema.allowsAttribute(name) || isLaterAddition(node.getKind(), name))
    return success();
  InFlightDiagnostic error = node.emitOpError();
  error << node.getKind() << " has no attribute '" << name << "'";
  if (!schema.attributes.empty())
    error << "; it has " << llvm::join(schema.attributes, ", ");
  return error;
}

LogicalResult graph::NodeOp::verify() {
  if (getOutputs()) {
    if (getOutputsAttr().size() != getNumResults())
      return emitOpError("needs a name in 'outputs' for each result");
    return success();
  }
  const Schema *schema = findSchema(getKind());
  if (!schema)
    return success();
  for (NamedAttribute option : getOptions())
    if (failed(verifyAttributeName(*this, *schema, option.getName())))
      return failure();
  if (failed(verifyCount(*this, "inputs", schema->inputs, getNumOperands())))
    return failure();
  return verifyCount(*this, "outputs", schema->outputs, getNumResults());
}
