// The innermost loops of matrix products and convolutions.
//
// A tile of sums, a few rows by one panel, stays in registers. For each K it
// loads one row of the panel and adds it, scaled by one input per row:
//
//   for k:  for row:  sums[row] += broadcast(input[row][k]) * panel[k]
//
// Each value is one register. LLVM would split a wider vector well only if its
// width were a power of two. With integers a step takes 2 or 4 values of K, as
// many as fill a lane.

#include "Cpu/MicroKernel.h"

#include "Cpu/DotProducts.h"
#include "Scalars.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

MicroKernel::MicroKernel(Operation *contraction, plan::ScheduleAttr schedule,
                         int64_t width, StringRef features)
    : inputType(
          getScalarType(getElementTypeOrSelf(contraction->getOperand(0)))),
      weightType(getElementTypeOrSelf(contraction->getOperand(1))),
      sumType(getElementTypeOrSelf(contraction->getResult(0))),
      hasUnsignedInputs(
          getElementTypeOrSelf(contraction->getOperand(0)).isUnsignedInteger()),
      features(features), height(schedule.getTile()[0]), width(width),
      panelWidth(core::getPanels(contraction).getWidth()),
      interleave(core::getPanels(contraction).getInterleave()),
      lanes(std::gcd(width, schedule.getVector())), vectors(width / lanes),
      name(llvm::formatv("dv_tile_{0}x{1}x{2}_of_{3}", height, width,
                         getElementTypeOrSelf(contraction->getOperand(0)),
                         panelWidth)) {
  if (weightType != sumType)
    name += "xi8";
}

void MicroKernel::call(Emitter &e, const Arguments &a) const {
  auto module = e.builder.getBlock()->getParent()->getParentOfType<ModuleOp>();
  auto function = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!function)
    function = define(module);
  for (int64_t strip = 0; strip < panelWidth; strip += width)
    LLVM::CallOp::create(
        e.builder, e.loc, function,
        ValueRange{
            a.rows.value, a.sources, a.taps.value,
            (a.length / interleave).value,
            e.advance(a.panel, weightType, e.constant(strip * interleave)),
            e.advance(a.sums, sumType, e.constant(strip)), a.stride.value,
            a.upcoming, (a.prefetchStride * interleave).value});
}

LLVM::LLVMFuncOp MicroKernel::define(ModuleOp module) const {
  auto builder = OpBuilder::atBlockBegin(module.getBody());
  Type word = builder.getI64Type(),
       pointer = builder.getType<LLVM::LLVMPointerType>();
  auto function = LLVM::LLVMFuncOp::create(
      builder, module.getLoc(), name,
      LLVM::LLVMFunctionType::get(
          builder.getType<LLVM::LLVMVoidType>(),
          {word, pointer, word, word, pointer, pointer, word, pointer, word}));
  builder.setInsertionPointToStart(function.addEntryBlock(builder));
  Emitter e(builder, module.getLoc());
  auto given = function.getArguments();
  Arguments arguments{{e, given[0]}, given[1], {e, given[2]},
                      {e, given[3]}, given[4], given[5],
                      {e, given[6]}, given[7], {e, given[8]}};
  // An edge has code for its own height, so that it wastes no work.
  for (int64_t count = height; count > 0; --count)
    e.when(e.isEqual(arguments.rows, e.constant(count)),
           [&] { emitRows(e, arguments, count); });
  LLVM::ReturnOp::create(builder, e.loc, ValueRange());
  return function;
}

/// One register of them, in the type of the inputs.
Value MicroKernel::loadWeights(Emitter &e, Value panel, Int offset) const {
  auto stored = VectorType::get(lanes * interleave, weightType);
  Value weights = e.load(stored, panel, offset * interleave);
  if (weightType == inputType)
    return weights;
  if (inputType.isFloat())
    return e.create<arith::SIToFPOp>(stored.clone(inputType), weights);
  return e.create<arith::ExtSIOp>(stored.clone(inputType), weights);
}

/// The inputs of one step, in every lane.
Value MicroKernel::loadInput(Emitter &e, Value source, Int step) const {
  Value lane = e.load(sumType, source, step);
  return e.create<vector::BitCastOp>(
      VectorType::get(lanes * interleave, inputType),
      e.create<vector::BroadcastOp>(VectorType::get(lanes, sumType), lane));
}

/// `sums` has the vectors of each row in turn.
Values MicroKernel::addStep(Emitter &e, ValueRange sources, Value panel,
                            Int step, ValueRange sums) const {
  Values weights, after;
  for (int64_t i = 0; i < vectors; ++i)
    weights.push_back(loadWeights(e, panel, step * panelWidth + i * lanes));
  for (Value source : sources) {
    Value input = loadInput(e, source, step);
    for (Value weight : weights) {
      Value sum = sums[after.size()];
      // Without the instruction, an exact FMA would be a call.
      after.push_back(sumType.isFloat()
                          ? e.create<LLVM::FMulAddOp>(input, weight, sum)
                          : emitDotProducts(e, features, hasUnsignedInputs,
                                            input, weight, sum));
    }
  }
  return after;
}

void MicroKernel::emitRows(Emitter &e, const Arguments &a,
                           int64_t count) const {
  // Two multiply-adds start in each cycle and take four. A short tile keeps
  // that many in flight by having several sets of sums, each for its own K.
  constexpr int64_t kInFlight = 8;
  int64_t perSet = count * vectors,
          sets = std::max<int64_t>(kInFlight / perSet, 1);
  auto addTap = [&](Int tap, ValueRange initial) {
    Values sources;
    for (int64_t row = 0; row < count; ++row)
      sources.push_back(e.loadPointer(a.sources, tap * height + row));
    Value panel = e.advance(a.panel, weightType,
                            tap * a.length * (panelWidth * interleave));
    Value upcoming =
        e.advance(a.upcoming, weightType, tap * a.length * a.prefetchStride);
    auto addSteps = [&](Int first, int64_t steps, ValueRange before) {
      Values after;
      for (int64_t set = 0; set < steps; ++set) {
        Int step = first + set;
        e.prefetch(upcoming, weightType, step * a.prefetchStride);
        after.append(addStep(e, sources, panel, step,
                             before.slice(set * perSet, perSet)));
      }
      llvm::append_range(after, before.drop_front(after.size()));
      return after;
    };
    Int whole = a.length / sets * sets;
    Values sums = e.loop(
        e.constant(0), whole, initial,
        [&](Int step, ValueRange sums) { return addSteps(step, sets, sums); },
        e.constant(sets));
    if (sets == 1)
      return sums;
    return e.loop(whole, a.length, sums, [&](Int step, ValueRange sums) {
      return addSteps(step, 1, sums);
    });
  };
  Value zero = e.zero(VectorType::get(lanes, sumType));
  Values totals =
      e.loop(e.constant(0), a.taps, Values(sets * perSet, zero), addTap);
  for (int64_t i = 0; i < perSet; ++i) {
    Value sum = totals[i];
    for (int64_t set = 1; set < sets; ++set)
      sum = sumType.isFloat()
                ? e.create<arith::AddFOp>(sum, totals[set * perSet + i])
                : e.create<arith::AddIOp>(sum, totals[set * perSet + i]);
    e.store(sum, a.sums, a.stride * (i / vectors) + i % vectors * lanes);
  }
}
