// Evaluates the `core` ops that rearrange elements by a fixed pattern.

#include "BuiltinTable.h"
#include "Strided.h"

using namespace dv::rt;

static void evaluateReshape(Call &call) {
  call.results.push_back(call.input(0).reshape(call.getResultShape()));
}

static void evaluateBroadcast(Call &call) {
  Tensor result = call.allocateResult();
  View from(call.input(0));
  for (int64_t axis = 0; axis < from.tensor.getRank(); ++axis)
    if (from.tensor.dim(axis) == 1)
      from.strides[axis] = 0;
  if (result.getRank() > from.tensor.getRank())
    from.strides.insert(from.strides.begin(),
                        result.getRank() - from.tensor.getRank(), 0);
  copyView(from, View(result), result.getShape());
}

static void evaluateTranspose(Call &call) {
  Tensor result = call.allocateResult();
  View from(call.input(0));
  Shape strides;
  for (int64_t axis : call.get<Shape>("permutation"))
    strides.push_back(from.strides.at(axis));
  from.strides = strides;
  copyView(from, View(result), result.getShape());
}

/// The part of `tensor` that a call's starts and steps select.
static View getSlice(const Call &call, const Tensor &tensor) {
  View view(tensor);
  for (int64_t axis = 0; axis < tensor.getRank(); ++axis)
    view.skip(axis, call.indices.at(axis),
              call.indices.at(tensor.getRank() + axis));
  return view;
}

static void evaluateSlice(Call &call) {
  Tensor result = call.allocateResult();
  copyView(getSlice(call, call.input(0)), View(result), result.getShape());
}

static void evaluateUpdateSlice(Call &call) {
  Tensor result = call.reuseInput();
  const Tensor &update = call.input(1);
  copyView(View(update), getSlice(call, result), update.getShape());
}

static void evaluatePad(Call &call) {
  Tensor result = call.allocateResult();
  fill(result, call.input(1));
  View to(result);
  for (int64_t axis = 0; axis < result.getRank(); ++axis)
    to.skip(axis, call.indices.at(axis));
  copyView(View(call.input(0)), to, call.input(0).getShape());
}

static void evaluateConcat(Call &call) {
  Tensor result = call.allocateResult();
  auto axis = call.get<int64_t>("axis");
  View to(result);
  for (const Tensor &input : call.inputs) {
    copyView(View(input), to, input.getShape());
    to.offset += input.dim(axis) * to.strides.at(axis);
  }
}

/// From [..., K / G, W, G] to [..., K, W].
static Tensor undoInterleaving(const Tensor &panels) {
  Shape shape = panels.getShape();
  View from(panels);
  std::iter_swap(shape.rbegin(), shape.rbegin() + 1);
  std::iter_swap(from.strides.rbegin(), from.strides.rbegin() + 1);
  Tensor plain = Tensor::allocate(panels.getDType(), shape);
  copyView(from, View(plain), shape);
  shape.at(shape.size() - 3) *= shape.at(shape.size() - 2);
  shape.erase(shape.end() - 2);
  return plain.reshape(shape);
}

static void evaluateUnpanel(Call &call) {
  Tensor result = call.allocateResult(), panels = call.input(0);
  if (panels.getRank() == result.getRank() + 2)
    panels = undoInterleaving(panels);
  auto axis = call.get<int64_t>("axis");
  int64_t width = panels.getShape().back();
  int64_t columns = result.getShape().back();
  View from(panels), to(result);
  int64_t panelStride = from.strides.at(axis);
  from.strides.erase(from.strides.begin() + axis);
  Shape block = result.getShape();
  for (; to.offset < columns; to.offset += width, from.offset += panelStride) {
    block.back() = std::min(width, columns - to.offset);
    copyView(from, to, block);
  }
}

void dv::rt::addMovementBuiltins(BuiltinTable &table) {
  table["core.reshape"] = evaluateReshape;
  table["core.broadcast"] = evaluateBroadcast;
  table["core.transpose"] = evaluateTranspose;
  table["core.slice"] = evaluateSlice;
  table["core.update_slice"] = evaluateUpdateSlice;
  table["core.pad"] = evaluatePad;
  table["core.concat"] = evaluateConcat;
  table["core.unpanel"] = evaluateUnpanel;
  table["core.reshape"].isReshape = true;
}
