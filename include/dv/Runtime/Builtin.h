// The functions built into the runtime: the evaluator of each `core` op, and
// the host ops. The compiler folds constants by calling the same ones.

#ifndef DV_RUNTIME_BUILTIN_H
#define DV_RUNTIME_BUILTIN_H

#include "dv/Runtime/Tensor.h"

#include <any>
#include <map>
#include <optional>
#include <variant>

namespace dv::rt {

/// Booleans and element types are integers; enumerations are their names. A
/// list of shapes is each one's rank, or -1, followed by its extents.
using Attribute = std::variant<int64_t, double, std::string,
                               std::vector<int64_t>, std::vector<std::string>>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct NodeState;

/// One call of a builtin.
struct Call {
  const Attributes &attributes;
  std::span<const TensorType> resultTypes;
  std::vector<Tensor> inputs;
  /// The op's `index` operands. Those of a `core` op end with the dynamic
  /// extents of its result.
  std::vector<int64_t> indices;
  /// Nothing else will look at the first input's elements.
  bool mayOverwrite = false;
  /// Kept between calls of one instruction, for a compiled pattern or the like.
  /// Each context has its own, so it must not change any answer.
  std::any *cache = nullptr;
  std::vector<Tensor> results;
  NodeState *nodeState = nullptr;

  /// Fails outside a loaded model, such as while folding.
  NodeState &getNodeState() const;

  template <typename T>
  T get(std::string_view name, std::optional<T> fallback = {}) const {
    auto found = attributes.find(name);
    if (found == attributes.end() && fallback)
      return *fallback;
    // An empty list has no type of its own.
    if constexpr (std::is_same_v<T, std::vector<std::string>>)
      if (found != attributes.end() && found->second == Attribute(Shape()))
        return {};
    if (found == attributes.end() || !std::holds_alternative<T>(found->second))
      fail("the attribute '", name, "' is missing or has the wrong type");
    return std::get<T>(found->second);
  }

  /// What `make` gave in the instruction's first call.
  template <typename Maker>
  auto &remember(Maker &&make) {
    if (!cache->has_value())
      *cache = make();
    return std::any_cast<decltype(make()) &>(*cache);
  }

  // Each of these fails on an input of another form.
  const Tensor &input(size_t position) const;
  const Tensor &input(size_t position, int64_t rank) const;
  std::vector<int64_t> integers(size_t position, int64_t rank) const {
    return input(position, rank).toIntegers();
  }
  int64_t integer(size_t position) const;
  double real(size_t position) const;
  const std::string &text(size_t position) const;

  /// Adds a result of the type that the next one must have, full of zeros.
  Tensor addZeros(Shape shape);
  /// The same, converting values. Without a shape the result is a vector.
  void addIntegers(std::span<const int64_t> values,
                   std::optional<Shape> shape = {});
  void addReals(std::span<const double> values,
                std::optional<Shape> shape = {});
  void addStrings(std::vector<std::string> values,
                  std::optional<Shape> shape = {});
  /// The shape of a `core` op's result.
  Shape getResultShape() const;
  /// Adds a `core` op's result, with undefined elements.
  Tensor allocateResult();
  /// Adds a result that starts as the first input, copying it if need be.
  Tensor reuseInput();
};

using Builtin = void (*)(Call &);

/// `core.dot`, `StringLower` and so on; null if there is none.
Builtin findBuiltin(std::string_view name);

/// Whether each element of a host op's result depends only on the element in
/// the same place of its one tensor input that is not a constant.
bool isElementwise(std::string_view builtin);

/// Makes the resource that the TensorFlow op `kind` would.
Tensor createTable(std::string_view kind, const Attributes &attributes);

/// The arithmetic of `core.extent`, in the order of its cases.
enum class ExtentFn : uint8_t { Add, Sub, Mul, FloorDiv, Min, Max, Eq, Lt };

/// Fails on overflow. Division by zero gives zero, which suits empty tensors.
int64_t applyExtentFn(ExtentFn fn, int64_t a, int64_t b);

} // namespace dv::rt

#endif // DV_RUNTIME_BUILTIN_H
