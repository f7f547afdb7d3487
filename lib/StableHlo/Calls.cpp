// Converts the host calls that StableHLO can express. A list of fixed length
// becomes one tensor whose rows are its items.
//
//   TensorListSetItem(%list, %i, %x)   =>   stablehlo.scatter
//   TensorListGetItem(%list, %i)       =>   stablehlo.gather
//   TensorListStack(%list)             =>   %list

#include "dv/StableHlo/Converter.h"

#include "dv/Core/Data.h"

using namespace mlir;
using namespace dv;
using namespace dv::hlo;

static bool isCollective(plan::CallOp call) {
  return call.getBuiltin().starts_with("dv.");
}

/// With no seed, any generator is as right as TensorFlow's.
static bool isUnseeded(plan::CallOp call) {
  if (call.getBuiltin() == "random.uniform" ||
      call.getBuiltin() == "random.normal")
    call = call.getOperand(1).getDefiningOp<plan::CallOp>();
  return call && call.getBuiltin() == "random.reserve" &&
         llvm::none_of(std::array{"seed", "seed2"}, [&](StringRef name) {
           auto seed = call.getOptions().getAs<IntegerAttr>(name);
           return seed && seed.getInt() != 0;
         });
}

bool hlo::needsHost(plan::CallOp call) {
  auto growth = call.getOptions().getAs<IntegerAttr>("growth");
  auto resizes =
      call.getOptions().getAs<BoolAttr>("resize_if_index_out_of_bounds");
  bool grows = growth &&
               growth.getInt() == llvm::to_underlying(rt::Variant::Growth::All);
  if (grows || (resizes && resizes.getValue()))
    return true;
  return !isCollective(call) && !isUnseeded(call) &&
         !llvm::is_contained<StringRef>(
             {"Assert", "Bitcast", "FFT", "OptionalNone", "RFFT",
              "TensorListFromTensor", "TensorListGather", "TensorListGetItem",
              "TensorListLength", "TensorListReserve",
              "TensorListScatterIntoExistingList", "TensorListSetItem",
              "TensorListStack"},
             call.getBuiltin());
}

Shape Converter::getKnownElements(Value tensor) {
  if (auto pack = tensor.getDefiningOp<core::PackOp>())
    return getKnown(pack.getElements());
  if (auto constant = tensor.getDefiningOp<ConstantOp>())
    return llvm::map_to_vector(toTensor(constant.getValue()).toIntegers(),
                               [&](int64_t x) { return b.extent(x); });
  throw DependsOnData(tensor);
}

Value Converter::makeEmptyList(Extent length) {
  Value list = b.broadcast(b.scalar(b.getI8Type(), 0), length);
  emptyLists.insert(list);
  return list;
}

Value Converter::giveItems(Value list, Shape itemShape, Type element) {
  if (!isEmptyList(list))
    return list;
  itemShape.insert(itemShape.begin(), b.getShape(list)[0]);
  return b.broadcast(b.scalar(element, 0), itemShape);
}

Value Converter::convertListCall(plan::CallOp call) {
  StringRef name = call.getBuiltin();
  auto input = [&](unsigned i) { return get(call.getOperand(i)); };
  if (name == "OptionalNone")
    return makeEmptyList(b.extent(0));
  if (name == "TensorListFromTensor")
    return input(0);
  if (name == "TensorListReserve")
    return makeEmptyList(getKnownElements(call.getOperand(1))[0]);

  Value list = input(0);
  Extent length = b.getShape(list)[0];
  if (name == "TensorListLength")
    return b.convert(b.toScalar(length), getElement(call.getResult(0)));
  if (name == "TensorListSetItem" ||
      name == "TensorListScatterIntoExistingList") {
    bool isOneItem = name == "TensorListSetItem";
    unsigned indexOperand = isOneItem ? 1 : 2;
    unsigned itemsOperand = isOneItem ? 2 : 1;
    Value at = input(indexOperand), items = input(itemsOperand);
    if (isHostOnly(call.getOperand(itemsOperand).getType()))
      rt::fail("StableHLO has no lists of lists");
    Shape itemShape = b.getShape(items);
    if (!isOneItem)
      itemShape.erase(itemShape.begin());
    list = giveItems(list, itemShape, getElement(items));
    checkIndices(at, length);
    // The consumer then refuses an item of another size.
    Shape shape = b.getShape(at);
    llvm::append_range(shape, llvm::drop_begin(b.getShape(list)));
    return b.scatter(list, at, b.reshape(items, shape), std::nullopt);
  }
  if (isEmptyList(list))
    rt::fail("a list is read before any item has shown their shape");
  if (name == "TensorListStack")
    return list;
  checkIndices(input(1), length);
  return b.gather(list, input(1), 0);
}

Value Converter::convertCollective(plan::CallOp call) {
  if (call.getBuiltin() == "dv.ReplicaId")
    return b.convert(
        b.emit("replica_id", b.makeType({}, b.getIntegerType(32, false)), {}),
        b.getI32Type());
  auto groups = DenseElementsAttr::get(
      RankedTensorType::get({1, options.replicas}, b.getI64Type()),
      ArrayRef(count(0, options.replicas)));
  NamedAttribute everyone = b.getNamedAttr("replica_groups", groups);
  Value x = get(call.getOperand(0));
  Type type = call.getResult(0).getType();
  if (call.getBuiltin() == "dv.AllGather")
    return b.emit("all_gather", type, x,
                  {everyone, b.getNamedAttr("all_gather_dim",
                                            call.getOptions().get("axis"))});
  Operation *sum = b.emitMany("all_reduce", type, x, everyone, 1);
  b.fillWith(sum->getRegion(0), core::ScalarFn::Add, getElement(x));
  return sum->getResult(0);
}

Value Converter::convertFft(plan::CallOp call) {
  Value x = get(call.getOperand(0));
  if (ShapedType::isDynamic(getType(x).getShape().back()))
    rt::fail("StableHLO needs the length of a Fourier transform");
  auto inverse = call.getOptions().getAs<BoolAttr>("inverse");
  StringRef kind = inverse && inverse.getValue() ? "IFFT" : call.getBuiltin();
  return b.emit("fft", call.getResult(0).getType(), x,
                {b.spelled("fft_type", "fft_type " + kind),
                 b.named("fft_length", getType(x).getShape().take_back())});
}

Value Converter::convertRandom(plan::CallOp call) {
  Shape shape = getKnownElements(call.getOperand(0));
  Type element = getElement(call.getResult(0));
  StringRef kind = call.getBuiltin().split('.').second;
  return b.emit(
      "rng", b.makeType(shape, element),
      {b.scalar(element, 0), b.scalar(element, 1), b.toVector(shape)},
      b.spelled("rng_distribution", "rng_distribution " + kind.upper()));
}

Values Converter::convertCall(plan::CallOp call) {
  if (needsHost(call))
    rt::fail(call.getBuiltin().str(), " runs on the host");
  if (call.getBuiltin().ends_with("FFT"))
    return {convertFft(call)};
  if (call.getBuiltin() == "Bitcast")
    return {b.emit("bitcast_convert", call.getResult(0).getType(),
                   get(call.getOperand(0)))};
  if (call.getBuiltin() == "random.reserve")
    return llvm::map_to_vector(call.getResults(), [&](Value unused) {
      return b.broadcast(b.scalar(getElement(unused), 0), b.getShape(unused));
    });
  if (isUnseeded(call))
    return {convertRandom(call)};
  if (isCollective(call))
    return {convertCollective(call)};
  if (call.getBuiltin() != "Assert")
    return {convertListCall(call)};
  check([&] { return get(call.getOperand(0)); }, "assertion failed");
  return {};
}
