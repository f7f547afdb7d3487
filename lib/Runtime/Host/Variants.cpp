// Optionals, and the arithmetic that gradients do on any variant.

#include "Host/Variants.h"

#include "BuiltinTable.h"
#include "Numeric.h"

#include <algorithm>
#include <array>

using namespace dv::rt;

using Kind = Variant::Kind;

Variant &dv::rt::expectKind(Variant &variant, Kind kind) {
  constexpr std::array kNames = {"nothing", "a list", "an optional",
                                 "a ragged tensor"};
  if (variant.kind != kind)
    fail("expected ", kNames[static_cast<size_t>(kind)], ", got ",
         kNames[static_cast<size_t>(variant.kind)]);
  return variant;
}

/// The parts that hold values. A ragged tensor's others are its splits.
static std::span<Tensor> getValueParts(Variant &variant) {
  return std::span(variant.parts)
      .first(variant.kind == Kind::Ragged ? 1 : variant.parts.size());
}

static Tensor makeZerosLike(const Tensor &tensor) {
  if (!tensor)
    return {};
  if (tensor.getDType() != DType::Variant)
    return Tensor::zeros(tensor.getDType(), tensor.getShape());
  Tensor zeros = tensor.clone();
  for (Variant &variant : zeros.variants())
    for (Tensor &part : getValueParts(variant))
      part = makeZerosLike(part);
  return zeros;
}

/// An unset tensor counts as zero.
static Tensor addTensors(const Tensor &a, const Tensor &b) {
  if (!a || !b)
    return a ? a : b;
  if (a.getShape() != b.getShape() || a.getDType() != b.getDType())
    fail("cannot add tensors of shapes ", toString(a.getShape()), " and ",
         toString(b.getShape()));
  Tensor sum = a.clone();
  if (a.getDType() != DType::Variant) {
    visitWide(a.getDType(), [&]<typename T>(T) {
      std::vector<T> values = widen<T>(a);
      std::ranges::transform(values, widen<T>(b), values.begin(), add<T>);
      narrow<T>(values, sum);
    });
    return sum;
  }
  for (int64_t i = 0; i < sum.size(); ++i) {
    Variant &total = sum.variants()[i],
            &other = expectKind(b.variants()[i], total.kind);
    if (total.parts.size() != other.parts.size())
      fail("cannot add variants of ", total.parts.size(), " and ",
           other.parts.size(), " tensors");
    std::ranges::transform(getValueParts(total), other.parts,
                           total.parts.begin(), addTensors);
  }
  return sum;
}

static const std::vector<Tensor> &getOptional(const Call &call) {
  return expectKind(call.input(0, 0).variants()[0], Kind::Optional).parts;
}

void dv::rt::addVariantBuiltins(BuiltinTable &table) {
  table["AddN"] = [](Call &call) {
    call.results = {std::accumulate(call.inputs.begin(), call.inputs.end(),
                                    Tensor(), addTensors)};
  };
  table["OptionalFromValue"] = table["OptionalNone"] = [](Call &call) {
    addVariant(call, {Kind::Optional, call.inputs});
  };
  table["OptionalGetValue"] = [](Call &call) {
    call.results = getOptional(call);
    if (call.results.size() != call.resultTypes.size())
      fail("the optional holds ", call.results.size(), " tensors, not ",
           call.resultTypes.size());
  };
  table["OptionalHasValue"] = [](Call &call) {
    call.addIntegers(Shape{!getOptional(call).empty()}, Shape());
  };
  table["ZerosLike"] = [](Call &call) {
    call.results = {makeZerosLike(call.input(0))};
  };
}
