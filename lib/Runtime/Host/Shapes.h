// Shapes that a node states, in which -1 is an extent that it leaves open.

#ifndef DV_LIB_RUNTIME_HOST_SHAPES_H
#define DV_LIB_RUNTIME_HOST_SHAPES_H

#include "dv/Runtime/Builtin.h"

namespace dv::rt {

/// Empty if even the rank is open.
using OpenShape = std::optional<Shape>;

inline std::vector<OpenShape> getShapes(const Call &call,
                                        std::string_view name) {
  auto flat = call.get<Shape>(name, Shape());
  std::vector<OpenShape> shapes;
  for (auto next = flat.begin(); next != flat.end();) {
    int64_t rank = *next++;
    if (rank > flat.end() - next)
      fail("the attribute '", name, "' must list shapes");
    if (rank < 0) {
      shapes.emplace_back();
      continue;
    }
    shapes.emplace_back(Shape(next, next + rank));
    next += rank;
  }
  return shapes;
}

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_HOST_SHAPES_H
