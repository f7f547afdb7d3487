// Records which component of a distributed variable each handle is, and where
// each access was traced. --dv-recover-replicas draws the conclusions.
//
// A function that uses N components has N parameters for them, and the file
// passes the one stored variable to them all. A model that was loaded and saved
// again does that in an inner call, where the object graph does not list it.

#include "Body.h"

#include "dv/Dialect/Evidence.h"

using namespace mlir;
using namespace dv;
using namespace dv::importer;

/// Whether a parameter was traced for a variable of another shape.
static bool expectsOtherShape(const format::OpDef::Arg &parameter,
                              VariableOp variable) {
  return llvm::any_of(parameter.handle_data(), [&](const auto &handle) {
    return !areCompatible(
        importType(variable.getContext(), handle.dtype(), handle.shape()),
        variable.getType());
  });
}

/// Whether a parameter has a name from Python. A captured one has none, or is
/// called "resource", or has a tensor's number.
static bool isExplicit(const format::Function &function, int position) {
  auto attributes = function.arg_attr().find(position);
  if (attributes == function.arg_attr().end())
    return false;
  auto found = attributes->second.attr().find("_user_specified_name");
  if (found == attributes->second.attr().end())
    return false;
  StringRef name = found->second.s();
  return name != "resource" && !llvm::all_of(name, llvm::isDigit);
}

LogicalResult importer::identifyCaptures(Model &model, OpBuilder &builder,
                                         const Site &site,
                                         const format::Function &callee,
                                         bool isBound, Values &arguments) {
  // The positions that get the same variable, or the same known component.
  llvm::MapVector<std::pair<VariableOp, Attribute>, SmallVector<int>> groups;
  for (auto [position, argument] : llvm::enumerate(arguments)) {
    auto handle = argument.getDefiningOp<HandleOp>();
    if (!handle || model.shards.contains(argument))
      continue;
    if (auto variable = model.symbols.lookup<VariableOp>(handle.getResource()))
      groups[{variable, handle.getCapture()}].push_back(position);
  }
  const FunctionTrace &trace = model.tracing.get(callee);
  for (const auto &[key, positions] : groups) {
    auto [variable, known] = key;
    Distribution distribution = model.resources.getDistribution(variable);
    bool isRepeated = positions.size() > 1;
    if (distribution == Distribution::Sharded) {
      if (isRepeated ||
          expectsOtherShape(callee.signature().input_arg(positions[0]),
                            variable))
        return emitError(site.loc)
               << "this call uses shards of '" << variable.getName()
               << "', and the file does not say which; export the function as "
                  "a signature, from the model that made the variable";
      continue;
    }
    auto uses = llvm::map_to_vector(
        positions, [&](int position) { return &trace.parameters[position]; });
    // A user may also pass one variable twice, but a trace captures it once.
    if (!isBound && llvm::any_of(positions, [&](int position) {
          return isExplicit(callee, position);
        }))
      continue;
    bool mayBeLaterComponent =
        isBound && !known && distribution != Distribution::None;
    if (!isRepeated && !mayBeLaterComponent)
      continue;
    SmallVector<unsigned> numbers = numberCaptures(uses);
    unsigned count = *llvm::max_element(numbers) + 1;
    if (count == 1)
      continue;
    for (auto [position, number] : llvm::zip(positions, numbers)) {
      auto handle =
          cast<HandleOp>(builder.clone(*arguments[position].getDefiningOp()));
      handle.setCaptureAttr(
          CaptureAttr::get(builder.getContext(), number, count));
      arguments[position] = handle;
    }
  }
  return success();
}

/// Whether the node is from `read_value()`, which takes the mirror on the
/// current device. Other reads do so only if the caller is in the strategy's
/// scope, which a file does not record.
static bool isReadValue(const format::Node &node) {
  StringRef name = node.name();
  if (!name.consume_back("/ReadVariableOp"))
    return false;
  StringRef scope = name.substr(name.rfind('/') + 1);
  return scope == "Read" || scope.starts_with("Read_");
}

/// Assigning to an integer sum loses a remainder that depends on N.
static bool truncatesPortions(Operation *op, VariableOp variable) {
  return isa<AssignOp>(op) && variable.getReadReduction() == Reduction::Sum &&
         variable.getType().getElementType().isInteger();
}

/// Where an access through `capture`, which may be null, was traced. Nothing if
/// it simply means the whole variable.
static std::optional<Traced> findTraced(Model &model, const Site &site,
                                        VariableOp variable,
                                        CaptureAttr capture, Operation *op) {
  const Place &place = site.place;
  // In a TPU cluster, one packed handle stands for every replica's component.
  if (place.replica)
    return Traced{TraceKind::Replica, place.replica.getIndex()};
  Distribution distribution = model.resources.getDistribution(variable);
  if (!capture && (distribution == Distribution::None ||
                   distribution == Distribution::Sharded))
    return std::nullopt;
  if (!place.traced.isOutside())
    return place.traced;
  bool readsMirror = isa<ReadOp>(op) && !variable.isOnRead();
  if (capture && distribution == Distribution::Expanded) {
    if (readsMirror && capture.getIndex() == 0)
      return std::nullopt;
    return Traced{TraceKind::Expanded};
  }
  if (readsMirror && isReadValue(site.node)) {
    if (std::optional<unsigned> replica =
            model.tracing.findReplicaOn(place.device))
      return Traced{TraceKind::Device, *replica};
  }
  bool dependsOnReplicas =
      (place.traced.unsure && !readsMirror) || truncatesPortions(op, variable);
  if (capture || (dependsOnReplicas && model.tracing.countReplicas() > 1))
    return place.traced;
  return std::nullopt;
}

void importer::addEvidence(Model &model, const Site &site, HandleOp handle,
                           Operation *op) {
  auto variable = model.symbols.lookup<VariableOp>(handle.getResource());
  CaptureAttr capture = handle.getCapture();
  std::optional<Traced> traced = findTraced(model, site, variable, capture, op);
  removeEvidence(op);
  if (!traced)
    return;
  if (!capture)
    capture = site.place.replica;
  MLIRContext *context = op->getContext();
  unsigned count = std::max({site.place.replicas, traced->index + 1,
                             capture ? capture.getCount() : 1});
  if (count == 1)
    count = model.tracing.countReplicas();
  op->setAttr(
      kCaptureAttr,
      CaptureAttr::get(context, capture ? capture.getIndex() : 0, count));
  op->setAttr(kTracedAttr, TracedAttr::get(context, traced->kind, traced->index,
                                           traced->unsure));
}
