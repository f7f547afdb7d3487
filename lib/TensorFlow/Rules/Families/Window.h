// A node's sliding window, over tensors with the channels moved last.

#ifndef DV_LIB_TENSORFLOW_RULES_FAMILIES_WINDOW_H
#define DV_LIB_TENSORFLOW_RULES_FAMILIES_WINDOW_H

#include "Families/Rules.h"

namespace dv {

class Window {
public:
  /// The rank is 5 if the node's name speaks of volumes, and otherwise 4.
  explicit Window(const Node &n);

  int64_t rank() const { return std::ssize(order); }
  /// From the node's layout to channels-last, and back.
  Expr arrange(Expr x) const;
  Dims arrange(const Dims &shape) const;
  Expr restore(Expr x) const;

  /// The spatial part of a list that has an entry for every axis.
  Axes getSpatial(Axes values, llvm::StringRef name) const;
  Axes getSpatial(llvm::StringRef name) const {
    return getSpatial(n.getInts(name, Axes(rank(), 1)), name);
  }

  /// Works out the padding and the result's extents, for an input of `shape`.
  void slide(const Dims &shape, llvm::ArrayRef<Dim> windowSizes);
  Dims getResultShape(Dim batch, Dim channels) const {
    return chain({batch, extents, channels});
  }

  /// `x` with all the padding that the windows reach.
  Expr pad(Expr x, Expr padding) const;
  /// Each window's elements, as [batch, position..., tap, channel].
  Expr getPatches(Expr x, Expr padding) const;

  /// A gradient with zeros between its pixels, so that the window can go back
  /// over it with strides of 1 and the padding `getReverseLows`.
  Expr undoStrides(Expr gradient) const;
  Dims getReverseLows() const;

  const Node &n;
  Axes order, strides, dilations;
  Dims sizes, lows, extents;

private:
  Dim getReach(int64_t axis) const {
    return (sizes[axis] - 1) * dilations[axis] + 1;
  }
};

} // namespace dv

#endif // DV_LIB_TENSORFLOW_RULES_FAMILIES_WINDOW_H
