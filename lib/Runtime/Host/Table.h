// What the kinds of lookup table share.

#ifndef DV_LIB_RUNTIME_HOST_TABLE_H
#define DV_LIB_RUNTIME_HOST_TABLE_H

#include "dv/Runtime/Builtin.h"

namespace dv::rt {

/// A table is the buffer of its resource tensor. Its kernels check that keys
/// and values have its types before they call it.
class Table : public Buffer {
public:
  /// `options` are the attributes of the op that makes the table.
  explicit Table(const Attributes &options);

  virtual Tensor find(const Tensor &keys, const Tensor &fallback) const = 0;
  virtual void insert(const Tensor &keys, const Tensor &values) = 0;
  virtual void remove(const Tensor &keys) = 0;
  /// Replaces the contents by what `exportAll` gave.
  virtual void import(const Tensor &keys, const Tensor &values) = 0;
  virtual std::pair<Tensor, Tensor> exportAll() const = 0;
  virtual int64_t size() const = 0;

  DType keyType, valueType;
  /// Of one key's value, and its number of elements.
  Shape valueShape;
  int64_t width;

protected:
  /// The shape of the values for a batch of keys.
  Shape getValuesShape(Shape batch) const {
    batch.insert(batch.end(), valueShape.begin(), valueShape.end());
    return batch;
  }
};

std::shared_ptr<Table> createHashTable(const Attributes &options,
                                       bool isMutable);
std::shared_ptr<Table> createDenseTable(const Attributes &options);

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_HOST_TABLE_H
