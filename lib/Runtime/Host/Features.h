// Reads tf.Example and tf.SequenceExample from protobuf's wire format.

#ifndef DV_LIB_RUNTIME_HOST_FEATURES_H
#define DV_LIB_RUNTIME_HOST_FEATURES_H

#include "dv/Runtime/Tensor.h"

#include <functional>

namespace dv::rt {

/// It takes a key and its message, which is still encoded.
using FeatureVisitor = std::function<void(std::string_view, std::string_view)>;

/// The features of an Example, or the context of a SequenceExample. Joined
/// examples may have a key more than once.
void forEachFeature(std::string_view example, const FeatureVisitor &visit);
void forEachFeatureList(std::string_view sequenceExample,
                        const FeatureVisitor &visit);
std::vector<std::string_view> readFeatureList(std::string_view list);

/// The values of many Features of one type, end to end.
class FeatureValues {
public:
  explicit FeatureValues(DType dtype) : dtype(dtype) {}

  /// Returns false, and adds nothing, for a Feature that has no kind.
  bool add(std::string_view feature);
  int64_t size() const;
  /// A vector.
  Tensor toTensor() const;

private:
  void addList(std::string_view list);

  DType dtype;
  /// Only the one for `dtype` is used.
  std::vector<std::string_view> strings;
  std::vector<float> floats;
  std::vector<int64_t> integers;
};

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_HOST_FEATURES_H
