// TensorLists, which also serve as TensorArrays. A change is made in place when
// nothing else holds the list.

#include "BuiltinTable.h"
#include "Host/Scratch.h"
#include "Host/Shapes.h"
#include "Host/Variants.h"
#include "Numeric.h"
#include "Strided.h"

#include <algorithm>

using namespace dv::rt;

using Growth = Variant::Growth;

static OpenShape readShape(const Tensor &tensor) {
  if (tensor.getRank() > 0)
    return tensor.toIntegers();
  if (tensor.toIntegers()[0] != -1)
    fail("a shape is a vector, or the scalar -1");
  return std::nullopt;
}

/// What two descriptions of one shape say together. Fails if they conflict, so
/// it also serves as a check.
static OpenShape merge(OpenShape a, const OpenShape &b) {
  if (!a || !b)
    return a ? a : b;
  if (!std::ranges::equal(*a, *b, [](int64_t x, int64_t y) {
        return x == y || x < 0 || y < 0;
      }))
    fail("the list's items cannot have both the shapes ", toString(*a), " and ",
         toString(*b));
  std::ranges::transform(*a, *b, a->begin(), std::ranges::max);
  return a;
}

static bool isFullyDefined(const OpenShape &shape) {
  return shape && std::ranges::none_of(*shape, [](int64_t x) { return x < 0; });
}

static const Variant &getList(const Call &call, size_t position = 0) {
  return expectKind(call.input(position, 0).variants()[0], Variant::Kind::List);
}

static Variant &changeList(Call &call) {
  getList(call);
  return call.reuseInput().variants()[0];
}

static void resizeList(Variant &list, int64_t size) {
  if (size < 0)
    fail("a list cannot have ", size, " items");
  if (size > std::ssize(list.parts) + 1)
    checkScratchSize<Tensor>(size);
  list.parts.resize(size);
}

static Variant &addList(Call &call, const Tensor &itemShape, int64_t size) {
  Variant &list =
      addVariant(call, {Variant::Kind::List, {}, readShape(itemShape)});
  resizeList(list, size);
  list.growth = static_cast<Growth>(call.get<int64_t>("growth", 0));
  return list;
}

/// The shape that an item which was never set is taken to have.
static Shape inferItemShape(const Variant &list, const Tensor &hint,
                            std::span<const Tensor> items) {
  OpenShape shape = merge(list.itemShape, readShape(hint));
  for (size_t i = 0; i < items.size() && !isFullyDefined(shape); ++i)
    if (items[i])
      shape = merge(shape, items[i].getShape());
  if (!isFullyDefined(shape))
    fail(
        "no item has been set, and the list does not give their shape in full");
  return *shape;
}

/// The second input, which XLA would clamp.
static int64_t getIndex(const Call &call) {
  int64_t index = call.integer(1);
  if (call.get<int64_t>("_under_xla", 0) == 0)
    return index;
  return std::max<int64_t>(std::min(index, std::ssize(getList(call).parts) - 1),
                           0);
}

static void setItem(Variant &list, int64_t index, Tensor item, bool mayGrow) {
  merge(list.itemShape, item.getShape());
  if ((mayGrow || list.growth == Growth::All) &&
      index >= std::ssize(list.parts))
    resizeList(list, index + 1);
  checkIndex(index, std::ssize(list.parts));
  list.parts[index] = std::move(item);
}

static void addItem(Call &call, const Variant &list, const Tensor &item,
                    const Tensor &hint) {
  if (item)
    call.results.push_back(item);
  else
    call.addZeros(inferItemShape(list, hint, list.parts));
}

static void scatter(Variant &list, const Tensor &rows, const Shape &indices) {
  if (rows.getRank() == 0 || rows.dim(0) != std::ssize(indices))
    fail(indices.size(), " indices do not match rows of shape ",
         toString(rows.getShape()));
  Shape shape(rows.getShape().begin() + 1, rows.getShape().end());
  for (int64_t row = 0; int64_t index : indices)
    setItem(list, index, sliceRows(rows, row++, 1).reshape(shape),
            list.growth != Growth::None);
}

static void gather(Call &call, const Shape &indices, const Tensor &hint) {
  const Variant &list = getList(call);
  std::vector<Tensor> items;
  for (int64_t index : indices) {
    checkIndex(index, std::ssize(list.parts));
    items.push_back(list.parts[index]);
  }
  Shape itemShape = inferItemShape(list, hint, items), shape = itemShape;
  shape.insert(shape.begin(), std::ssize(items));
  Tensor result = Tensor::allocate(call.resultTypes[0].dtype, shape);
  for (int64_t row = 0; Tensor &item : items) {
    if (!item)
      item = Tensor::zeros(result.getDType(), itemShape);
    if (item.getShape() != itemShape)
      merge(itemShape, item.getShape());
    copyElements(item, 0, result, row++ * item.size(), item.size());
  }
  call.results = {result};
}

static void stack(Call &call) {
  int64_t size = std::ssize(getList(call).parts);
  if (auto wanted = call.get<int64_t>("num_elements", -1);
      wanted >= 0 && wanted != size)
    fail("the list has ", size, " items, not ", wanted);
  gather(call, countTo(size), call.input(1));
}

static void concatenateList(Call &call) {
  const Variant &list = getList(call);
  OpenShape shape = merge(list.itemShape, readShape(call.input(1)));
  // The items may differ in their first extent, whatever the list states.
  int64_t statedLength = -1;
  if (shape && !shape->empty())
    statedLength = std::exchange(shape->front(), -1);
  for (const Tensor &item : list.parts)
    if (item && item.getRank() > 0) {
      shape = merge(shape, item.getShape());
      shape->front() = -1;
    }
  if (!shape || shape->empty() ||
      !isFullyDefined(Shape(shape->begin() + 1, shape->end())))
    fail("the list does not give the shape of its items' rows");
  Shape givenLengths = call.input(2).toIntegers(), lengths;
  std::vector<Tensor> items = list.parts;
  for (size_t i = 0; i < items.size(); ++i) {
    if (!items[i]) {
      shape->front() = statedLength;
      if (statedLength < 0 && i < givenLengths.size())
        shape->front() = givenLengths[i];
      items[i] = Tensor::zeros(call.resultTypes[0].dtype, *shape);
    }
    lengths.push_back(items[i].getRank() > 0 ? items[i].dim(0) : 0);
  }
  call.results = {joinRows(items, call.resultTypes[0].dtype,
                           {shape->begin() + 1, shape->end()})};
  call.addIntegers(lengths);
}

static void splitIntoList(Call &call) {
  const Tensor &rows = call.input(0);
  Shape lengths = call.integers(2, 1);
  Variant &list = addList(call, call.input(1), std::ssize(lengths));
  int64_t start = 0;
  for (int64_t i = 0; i < std::ssize(lengths); ++i) {
    setItem(list, i, sliceRows(rows, start, lengths[i]), /*mayGrow=*/false);
    start += lengths[i];
  }
  if (start != rows.dim(0))
    fail("the lengths add up to ", start, ", not ", rows.dim(0));
}

static void push(Call &call) {
  Variant &list = changeList(call);
  if (list.capacity >= 0 && std::ssize(list.parts) >= list.capacity)
    fail("the list is full at ", list.capacity, " items");
  setItem(list, std::ssize(list.parts), call.input(1), /*mayGrow=*/true);
}

static void pop(Call &call) {
  Variant &list = changeList(call);
  if (list.parts.empty())
    fail("the list is empty");
  addItem(call, list, list.parts.back(), call.input(1));
  list.parts.pop_back();
}

/// The rule has fixed the result's rank, which may say more or less than the
/// list.
static void getItemShape(Call &call) {
  const Shape &wanted = call.resultTypes[0].shape;
  Shape open(countElements(wanted), -1);
  call.addIntegers(
      wanted.empty() ? open : *merge(open, getList(call).itemShape), wanted);
}

void dv::rt::addListBuiltins(BuiltinTable &table) {
  table["EmptyTensorList"] = [](Call &call) {
    addList(call, call.input(0), 0).capacity = call.integer(1);
  };
  table["TensorListConcatV2"] = concatenateList;
  table["TensorListElementShape"] = getItemShape;
  table["TensorListFromTensor"] = [](Call &call) {
    scatter(addList(call, call.input(1), 0), call.input(0),
            countTo(call.input(0).dim(0)));
  };
  table["TensorListGather"] = [](Call &call) {
    gather(call, call.integers(1, 1), call.input(2));
  };
  table["TensorListGetItem"] = [](Call &call) {
    const Variant &list = getList(call);
    int64_t index = getIndex(call);
    checkIndex(index, std::ssize(list.parts));
    addItem(call, list, list.parts[index], call.input(2));
  };
  table["TensorListLength"] = [](Call &call) {
    call.addIntegers(Shape{std::ssize(getList(call).parts)}, Shape());
  };
  table["TensorListPopBack"] = pop;
  table["TensorListPushBack"] = push;
  table["TensorListReserve"] = [](Call &call) {
    addList(call, call.input(0), call.integer(1));
  };
  table["TensorListResize"] = [](Call &call) {
    resizeList(changeList(call), call.integer(1));
  };
  table["TensorListScatter"] = table["TensorListScatterV2"] = [](Call &call) {
    int64_t size = call.inputs.size() > 3 ? call.integer(3) : -1;
    scatter(addList(call, call.input(2), size == -1 ? 0 : size), call.input(0),
            call.integers(1, 1));
  };
  table["TensorListScatterIntoExistingList"] = [](Call &call) {
    scatter(changeList(call), call.input(1), call.integers(2, 1));
  };
  table["TensorListSetItem"] = [](Call &call) {
    int64_t index = getIndex(call);
    setItem(changeList(call), index, call.input(2),
            call.get<int64_t>("resize_if_index_out_of_bounds", 0));
  };
  table["TensorListSplit"] = splitIntoList;
  table["TensorListStack"] = stack;
  // So that a loop which fills a list does not wait for the GPU in each
  // iteration. The list is the first input, and an item the last.
  table["TensorListGetItem"].unreadInputs = 0b001;
  table["TensorListPushBack"].unreadInputs = 0b011;
  table["TensorListSetItem"].unreadInputs = 0b101;
}
