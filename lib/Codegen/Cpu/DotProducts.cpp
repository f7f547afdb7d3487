// Sums of neighbouring products of small integers.
//
// x86 also has `pmaddubsw`, which takes bytes without VNNI. It is not used,
// since it saturates at 16 bits and is no faster than `pmaddwd` here.

#include "Cpu/DotProducts.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

/// For pairs of 16 bits. It does not accumulate.
static std::string findPairInstruction(StringRef features, int64_t lanes) {
  if (lanes == 16 && features.contains("+avx512bw"))
    return "llvm.x86.avx512.pmaddw.d.512";
  if (lanes == 8 && features.contains("+avx2"))
    return "llvm.x86.avx2.pmadd.wd";
  if (lanes == 4 && features.contains("+sse2"))
    return "llvm.x86.sse2.pmadd.wd";
  return "";
}

static std::string findByteInstruction(StringRef features, int64_t lanes,
                                       bool areInputsUnsigned) {
  if (!areInputsUnsigned)
    return lanes == 4 && features.contains("+dotprod")
               ? "llvm.aarch64.neon.sdot"
               : "";
  if ((lanes == 16 && features.contains("+avx512vnni")) ||
      (lanes == 8 && features.contains("vnni")))
    return "llvm.x86.avx512.vpdpbusd." + std::to_string(32 * lanes);
  return "";
}

Value codegen::emitDotProducts(Emitter &e, StringRef features,
                               bool areInputsUnsigned, Value inputs,
                               Value weights, Value sums) {
  auto type = cast<VectorType>(sums.getType()),
       narrow = cast<VectorType>(inputs.getType());
  int64_t lanes = type.getNumElements(),
          perLane = narrow.getNumElements() / lanes;
  auto call = [&](StringRef name, ValueRange operands) {
    return LLVM::CallIntrinsicOp::create(
               e.builder, e.loc, type, e.builder.getStringAttr(name), operands)
        .getResult(0);
  };
  std::string name =
      perLane == 2 ? findPairInstruction(features, lanes)
                   : findByteInstruction(features, lanes, areInputsUnsigned);
  if (!name.empty() && perLane == 2)
    return e.create<arith::AddIOp>(sums, call(name, {inputs, weights}));
  if (!name.empty())
    return call(name, {sums, inputs, weights});

  for (int64_t part = 0; part < perLane; ++part) {
    SmallVector<int64_t> places;
    for (int64_t lane = 0; lane < lanes; ++lane)
      places.push_back(lane * perLane + part);
    Value input = e.create<vector::ShuffleOp>(inputs, inputs, places),
          weight = e.create<vector::ShuffleOp>(weights, weights, places);
    input = areInputsUnsigned ? e.create<arith::ExtUIOp>(type, input)
                              : e.create<arith::ExtSIOp>(type, input);
    weight = e.create<arith::ExtSIOp>(type, weight);
    sums =
        e.create<arith::AddIOp>(sums, e.create<arith::MulIOp>(input, weight));
  }
  return sums;
}
