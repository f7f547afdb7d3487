// Decides which constants stay in the graph and which go to the checkpoint.
//
// TensorFlow copies a graph many times while it loads and optimises it, so a
// weight there costs about ten times its size. In the checkpoint it costs only
// its size. Small models are still frozen whole, since that lets TensorFlow
// fold their constants.

#include "Weights.h"

#include "Protos.h"
#include "dv/Core/ConstantPool.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace dv;
using namespace dv::exporter;

/// A model with no more than this is frozen whole.
static constexpr int64_t kMaxFrozenBytes = 16 << 20;
/// A larger one keeps in its graph the smallest constants, up to this total,
/// and any that is too small to be a weight.
static constexpr int64_t kInlineBudget = 1 << 20, kMinWeightBytes = 1 << 10;

namespace {
struct Weight {
  ConstantOp first;
  int64_t uses = 0;
};
} // namespace

/// Each distinct constant of the entries and the initializers, by size. A
/// function that an op takes as an attribute cannot capture, so its constants
/// stay in it.
static std::multimap<int64_t, Weight> findWeights(SymbolTable &symbols) {
  SmallVector<ConstantOp> constants;
  auto visit = [&](StringRef function) {
    symbols.lookup(function)->walk(
        [&](ConstantOp op) { constants.push_back(op); });
  };
  auto module = cast<ModuleOp>(symbols.getOp());
  for (EntryOp entry : module.getOps<EntryOp>())
    visit(entry.getFunction());
  for (InitializerOp initializer : module.getOps<InitializerOp>())
    visit(initializer.getFunction());

  // Interning throws if a file of weights has gone, so it is not in the walk.
  ConstantPool pool;
  llvm::MapVector<Attribute, Weight> weights;
  for (ConstantOp op : constants) {
    op.setValueAttr(pool.intern(op.getValue()));
    Weight &weight = weights.try_emplace(op.getValue(), op).first->second;
    ++weight.uses;
  }
  std::multimap<int64_t, Weight> sorted;
  for (const auto &[value, weight] : weights)
    sorted.emplace(countStoredBytes(cast<TypedAttr>(value)), weight);
  return sorted;
}

Weights exporter::placeWeights(SymbolTable &symbols, bool inlinesAll) {
  std::multimap<int64_t, Weight> all = findWeights(symbols);
  int64_t total = llvm::sum_of(llvm::make_first_range(all), int64_t{0});
  bool isFrozenWhole = inlinesAll || total <= kMaxFrozenBytes;

  Weights weights;
  int64_t inlined = 0;
  for (const auto &[bytes, weight] : all) {
    auto [op, uses] = weight;
    bool isInGraph = isFrozenWhole || inlined + bytes <= kInlineBudget;
    if (isInGraph)
      inlined += bytes;
    if (bytes < kMinWeightBytes || (isInGraph && uses == 1))
      continue;
    auto name = op.getLoc()->findInstanceOf<NameLoc>();
    VariableOp home = addVariable(symbols, op.getLoc(),
                                  name ? name.getName().strref() : "weight",
                                  op.getType(), op.getValue());
    weights.homes[op.getValue()] = home;
    if (isInGraph)
      weights.shared.insert(home);
  }
  size_t kept = weights.homes.size() - weights.shared.size();
  if (kept > 0)
    emitRemark(UnknownLoc::get(symbols.getOp()->getContext()))
        << "kept " << kept << " large weights in the checkpoint, read-only, "
        << "where TensorFlow loads them far faster; --inline-weights puts them "
           "in the graph";
  return weights;
}
