// Reference-counted tensors.

#ifndef DV_RUNTIME_TENSOR_H
#define DV_RUNTIME_TENSOR_H

#include "dv/Runtime/Error.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace dv::rt {

/// Numbered as in TensorFlow's files.
enum class DType : uint8_t {
  F32 = 1,
  F64 = 2,
  I32 = 3,
  U8 = 4,
  I16 = 5,
  I8 = 6,
  String = 7,
  C64 = 8,
  I64 = 9,
  Bool = 10,
  BF16 = 14,
  U16 = 17,
  C128 = 18,
  F16 = 19,
  Resource = 20,
  Variant = 21,
  U32 = 22,
  U64 = 23,
};

/// TensorFlow's name for the type; empty if the number is not a DType.
std::string_view getName(DType dtype);
/// The bytes in one element; 0 for strings, resources and variants.
size_t getWidth(DType dtype);
bool isFloat(DType dtype);
bool isComplex(DType dtype);
bool isUnsigned(DType dtype);

using Shape = std::vector<int64_t>;

/// An extent that is not known until run time.
constexpr int64_t kDynamic = -1;

/// Fails on a negative extent and on overflow.
int64_t countElements(std::span<const int64_t> shape);
std::string toString(std::span<const int64_t> shape);

struct TensorType {
  DType dtype = DType::F32;
  /// May hold kDynamic.
  Shape shape;

  bool admits(const Shape &actual) const;
};

/// The memory behind tensors. Subclasses say who owns it.
struct Buffer {
  virtual ~Buffer() = default;
  /// Says that another library has the address, and may still have work queued
  /// on it when the buffer ends.
  virtual void lend() {}

  void *data = nullptr;
  bool writable = true;
  /// `data` is a CUDA address, which the host must not follow.
  bool onDevice = false;
  /// The arena slot that it was made for, which may since have let it go.
  int32_t slot = -1;
};

struct Variant;

/// A dense row-major array. Copies share the elements.
class Tensor {
public:
  Tensor() = default;
  Tensor(DType dtype, Shape shape, std::shared_ptr<Buffer> buffer);

  /// Numbers start undefined, and strings empty.
  static Tensor allocate(DType dtype, Shape shape);
  static Tensor zeros(DType dtype, Shape shape);
  /// A read-only view of memory that `owner` keeps alive.
  static Tensor borrow(DType dtype, Shape shape, const void *data,
                       std::shared_ptr<const void> owner = nullptr);
  /// Converts `values` to any numeric type.
  static Tensor fromIntegers(DType dtype, Shape shape,
                             std::span<const int64_t> values);
  static Tensor scalar(DType dtype, double value);
  static Tensor fromStrings(Shape shape, std::vector<std::string> values);

  explicit operator bool() const { return buffer != nullptr; }
  DType getDType() const { return dtype; }
  const Shape &getShape() const { return shape; }
  int64_t getRank() const { return static_cast<int64_t>(shape.size()); }
  int64_t dim(int64_t axis) const { return shape.at(axis); }
  int64_t size() const { return count; }
  size_t getByteSize() const { return count * getWidth(dtype); }
  const std::shared_ptr<Buffer> &getBuffer() const { return buffer; }
  char *getBytes() const { return static_cast<char *>(buffer->data); }

  template <typename T>
  std::span<T> values() const {
    return {static_cast<T *>(buffer->data), static_cast<size_t>(count)};
  }
  /// Fails unless this is a string tensor.
  std::span<std::string> strings() const;
  /// Fails unless this is a variant tensor.
  std::span<Variant> variants() const;
  std::vector<int64_t> toIntegers() const;

  // These, like a copy assignment, keep the memory of the shape. A tensor that
  // is set again and again therefore allocates nothing.

  /// Lets go of the elements.
  void release() { buffer.reset(); }
  void assign(DType newDType, std::span<const int64_t> newShape,
              std::shared_ptr<Buffer> newBuffer);
  /// Takes the type and the shape of `like`, which may be this tensor.
  void assign(const Tensor &like, std::shared_ptr<Buffer> newBuffer) {
    shape = like.shape;
    dtype = like.dtype;
    count = like.count;
    buffer = std::move(newBuffer);
  }
  /// Leaves `other` released.
  void takeFrom(Tensor &other) { assign(other, std::move(other.buffer)); }

  Tensor reshape(Shape newShape) const;
  Tensor clone() const;

private:
  DType dtype = DType::F32;
  Shape shape;
  int64_t count = 0;
  std::shared_ptr<Buffer> buffer;
};

/// An element that holds tensors.
struct Variant {
  enum class Kind : uint8_t { Unset, List, Optional, Ragged };
  /// Which writes past its end lengthen a list.
  enum class Growth : uint8_t { Scatters, None, All };

  Kind kind = Kind::Unset;
  /// A list's items, of which some may be unset; an optional's components; or
  /// a ragged tensor's values and then its splits.
  std::vector<Tensor> parts;

  /// What every item of a list must fit, if its rank is known.
  std::optional<Shape> itemShape;
  /// The most items that may be pushed; -1 for any number.
  int64_t capacity = -1;
  Growth growth = Growth::Scatters;
};

} // namespace dv::rt

#endif // DV_RUNTIME_TENSOR_H
