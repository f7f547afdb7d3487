// Finding and calling builtins.

#include "BuiltinTable.h"
#include "Numeric.h"

#include <algorithm>

using namespace dv::rt;

const Tensor &Call::input(size_t position) const {
  if (position >= inputs.size())
    fail("input ", position, " is missing");
  return inputs[position];
}

const Tensor &Call::input(size_t position, int64_t rank) const {
  if (input(position).getRank() != rank)
    fail("input ", position, " must have rank ", rank, ", not the shape ",
         toString(inputs[position].getShape()));
  return inputs[position];
}

int64_t Call::integer(size_t position) const {
  return integers(position, 0)[0];
}

double Call::real(size_t position) const {
  return widen<double>(input(position, 0))[0];
}

const std::string &Call::text(size_t position) const {
  return input(position, 0).strings()[0];
}

Tensor Call::addZeros(Shape shape) {
  if (results.size() >= resultTypes.size())
    fail("the node has too few results");
  return results.emplace_back(
      Tensor::zeros(resultTypes[results.size()].dtype, std::move(shape)));
}

void Call::addIntegers(std::span<const int64_t> values,
                       std::optional<Shape> shape) {
  narrow<int64_t>(values, addZeros(shape.value_or(Shape{std::ssize(values)})));
}

void Call::addReals(std::span<const double> values,
                    std::optional<Shape> shape) {
  narrow<double>(values, addZeros(shape.value_or(Shape{std::ssize(values)})));
}

void Call::addStrings(std::vector<std::string> values,
                      std::optional<Shape> shape) {
  Shape extents = shape.value_or(Shape{std::ssize(values)});
  results.push_back(Tensor::fromStrings(std::move(extents), std::move(values)));
}

Shape Call::getResultShape() const {
  Shape shape = resultTypes[0].shape;
  size_t next = indices.size() - std::ranges::count(shape, kDynamic);
  for (int64_t &extent : shape)
    if (extent == kDynamic)
      extent = indices.at(next++);
  return shape;
}

Tensor Call::allocateResult() {
  return results.emplace_back(
      Tensor::allocate(resultTypes[0].dtype, getResultShape()));
}

Tensor Call::reuseInput() {
  return results.emplace_back(mayOverwrite ? input(0) : input(0).clone());
}

NodeState &Call::getNodeState() const {
  if (!nodeState)
    fail("the op keeps state, so it runs only in a loaded model");
  return *nodeState;
}

const BuiltinInfo *BuiltinTable::find(std::string_view name) {
  static const BuiltinTable table = [] {
    BuiltinTable all;
#define DV_FAMILY(NAME) add##NAME##Builtins(all);
#include "Families.def"
    return all;
  }();
  auto found = table.builtins.find(name);
  return found == table.builtins.end() ? nullptr : &found->second;
}

Builtin dv::rt::findBuiltin(std::string_view name) {
  const BuiltinInfo *info = BuiltinTable::find(name);
  return info ? info->run : nullptr;
}

bool dv::rt::isElementwise(std::string_view builtin) {
  const BuiltinInfo *info = BuiltinTable::find(builtin);
  return info && info->isElementwise;
}

int64_t dv::rt::applyExtentFn(ExtentFn fn, int64_t a, int64_t b) {
  int64_t result = 0;
  bool overflow = false;
  switch (fn) {
  case ExtentFn::Add: overflow = __builtin_add_overflow(a, b, &result); break;
  case ExtentFn::Sub: overflow = __builtin_sub_overflow(a, b, &result); break;
  case ExtentFn::Mul: overflow = __builtin_mul_overflow(a, b, &result); break;
  case ExtentFn::FloorDiv:
    if (b == 0 || b == -1)
      return applyExtentFn(ExtentFn::Mul, a, b);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
  case ExtentFn::Min: return std::min(a, b);
  case ExtentFn::Max: return std::max(a, b);
  case ExtentFn::Eq: return a == b;
  case ExtentFn::Lt: return a < b;
  }
  if (overflow)
    fail("shape arithmetic on ", a, " and ", b, " overflows");
  return result;
}
