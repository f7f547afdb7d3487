// Reference-counted tensors.

#include "dv/Runtime/Tensor.h"

#include "HostMemory.h"
#include "Numeric.h"
#include "TextCharge.h"
#include "dv/Runtime/Budget.h"

#include <algorithm>
#include <cstring>

using namespace dv::rt;

namespace {

struct DTypeInfo {
  std::string_view name;
  size_t width = 0;
};

DTypeInfo getInfo(DType dtype) {
  switch (dtype) {
  case DType::F32: return {"float32", 4};
  case DType::F64: return {"float64", 8};
  case DType::I32: return {"int32", 4};
  case DType::U8: return {"uint8", 1};
  case DType::I16: return {"int16", 2};
  case DType::I8: return {"int8", 1};
  case DType::String: return {"string", 0};
  case DType::C64: return {"complex64", 8};
  case DType::I64: return {"int64", 8};
  case DType::Bool: return {"bool", 1};
  case DType::BF16: return {"bfloat16", 2};
  case DType::U16: return {"uint16", 2};
  case DType::C128: return {"complex128", 16};
  case DType::F16: return {"float16", 2};
  case DType::Resource: return {"resource", 0};
  case DType::Variant: return {"variant", 0};
  case DType::U32: return {"uint32", 4};
  case DType::U64: return {"uint64", 8};
  }
  return {};
}

template <typename T>
struct ObjectBuffer final : Buffer {
  ObjectBuffer(size_t count, std::vector<T> values = {})
      : charge(count * sizeof(T)), objects(std::move(values)) {
    objects.resize(count);
    data = objects.data();
  }
  Budget::Charge charge;
  std::vector<T> objects;
};

struct BorrowedBuffer final : Buffer {
  std::shared_ptr<const void> owner;
};

} // namespace

void dv::rt::chargeText(const Tensor &tensor, int64_t bytes) {
  auto *buffer =
      dynamic_cast<ObjectBuffer<std::string> *>(tensor.getBuffer().get());
  if (!buffer)
    return;
  // Text that was never counted may be removed.
  auto least = std::ssize(buffer->objects) * int64_t{sizeof(std::string)};
  buffer->charge.resize(
      std::max(static_cast<int64_t>(buffer->charge.getBytes()) + bytes, least));
}

void dv::rt::recountText(const Tensor &tensor) {
  size_t bytes = 0;
  for (const std::string &text : tensor.strings())
    bytes += sizeof(std::string) + text.size();
  if (auto *buffer =
          dynamic_cast<ObjectBuffer<std::string> *>(tensor.getBuffer().get()))
    buffer->charge.resize(bytes);
}

std::string_view dv::rt::getName(DType dtype) { return getInfo(dtype).name; }

size_t dv::rt::getWidth(DType dtype) { return getInfo(dtype).width; }

bool dv::rt::isFloat(DType dtype) {
  return dtype == DType::F32 || dtype == DType::F64 || dtype == DType::F16 ||
         dtype == DType::BF16;
}

bool dv::rt::isComplex(DType dtype) {
  return dtype == DType::C64 || dtype == DType::C128;
}

bool dv::rt::isUnsigned(DType dtype) {
  return dtype == DType::U8 || dtype == DType::U16 || dtype == DType::U32 ||
         dtype == DType::U64;
}

int64_t dv::rt::countElements(std::span<const int64_t> shape) {
  // Leaves room to multiply by an element's width. Zeros are left out so that
  // the strides of an empty tensor cannot overflow either.
  constexpr int64_t kMaxElements = int64_t{1} << 56;
  int64_t count = 1;
  bool empty = false;
  for (int64_t extent : shape) {
    if (extent < 0)
      fail("a tensor cannot have the negative extent ", extent);
    if (extent == 0)
      empty = true;
    else if (__builtin_mul_overflow(count, extent, &count) ||
             count > kMaxElements)
      fail("a tensor of shape ", toString(shape), " is too large");
  }
  return empty ? 0 : count;
}

std::string dv::rt::toString(std::span<const int64_t> shape) {
  std::string text = "[";
  for (int64_t extent : shape) {
    if (text.size() > 1)
      text += ", ";
    text += extent == kDynamic ? "?" : std::to_string(extent);
  }
  return text + "]";
}

bool TensorType::admits(const Shape &actual) const {
  return std::ranges::equal(shape, actual, [](int64_t want, int64_t got) {
    return want == kDynamic || want == got;
  });
}

Tensor::Tensor(DType dtype, Shape shape, std::shared_ptr<Buffer> buffer)
    : dtype(dtype), shape(std::move(shape)), count(countElements(this->shape)),
      buffer(std::move(buffer)) {}

void Tensor::assign(DType newDType, std::span<const int64_t> newShape,
                    std::shared_ptr<Buffer> newBuffer) {
  int64_t newCount = countElements(newShape);
  shape.assign(newShape.begin(), newShape.end());
  dtype = newDType;
  count = newCount;
  buffer = std::move(newBuffer);
}

Tensor Tensor::allocate(DType dtype, Shape shape) {
  int64_t count = countElements(shape);
  if (dtype == DType::String)
    return {dtype, std::move(shape),
            std::make_shared<ObjectBuffer<std::string>>(count)};
  if (dtype == DType::Variant)
    return {dtype, std::move(shape),
            std::make_shared<ObjectBuffer<Variant>>(count)};
  if (getWidth(dtype) == 0)
    fail("cannot compute with tensors of type ", getName(dtype));
  return {dtype, std::move(shape), allocateOnHost(count * getWidth(dtype))};
}

Tensor Tensor::zeros(DType dtype, Shape shape) {
  Tensor tensor = allocate(dtype, std::move(shape));
  std::fill_n(tensor.getBytes(), tensor.getByteSize(), 0);
  return tensor;
}

Tensor Tensor::borrow(DType dtype, Shape shape, const void *data,
                      std::shared_ptr<const void> owner) {
  auto buffer = makePooled<BorrowedBuffer>();
  buffer->data = const_cast<void *>(data);
  buffer->writable = false;
  buffer->owner = std::move(owner);
  return {dtype, std::move(shape), std::move(buffer)};
}

Tensor Tensor::fromIntegers(DType dtype, Shape shape,
                            std::span<const int64_t> values) {
  Tensor tensor = allocate(dtype, std::move(shape));
  narrow<int64_t>(values, tensor);
  return tensor;
}

Tensor Tensor::scalar(DType dtype, double value) {
  Tensor tensor = allocate(dtype, {});
  narrow<double>({&value, 1}, tensor);
  return tensor;
}

Tensor Tensor::fromStrings(Shape shape, std::vector<std::string> values) {
  if (countElements(shape) != std::ssize(values))
    fail(values.size(), " strings do not fill the shape ", toString(shape));
  return {DType::String, std::move(shape),
          std::make_shared<ObjectBuffer<std::string>>(values.size(),
                                                      std::move(values))};
}

std::span<std::string> Tensor::strings() const {
  if (dtype != DType::String)
    fail("expected strings, got ", getName(dtype));
  return values<std::string>();
}

std::span<Variant> Tensor::variants() const {
  if (dtype != DType::Variant)
    fail("expected variants, got ", getName(dtype));
  return values<Variant>();
}

std::vector<int64_t> Tensor::toIntegers() const {
  return widen<int64_t>(*this);
}

Tensor Tensor::reshape(Shape newShape) const {
  if (countElements(newShape) != count)
    fail("cannot reshape ", toString(shape), " to ", toString(newShape));
  return {dtype, std::move(newShape), buffer};
}

Tensor Tensor::clone() const {
  Tensor copy = allocate(dtype, shape);
  if (dtype == DType::String)
    std::ranges::copy(strings(), copy.strings().begin());
  else if (dtype == DType::Variant)
    std::ranges::copy(variants(), copy.variants().begin());
  else
    std::copy_n(getBytes(), getByteSize(), copy.getBytes());
  return copy;
}
