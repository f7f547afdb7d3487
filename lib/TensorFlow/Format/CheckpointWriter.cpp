// Writes a SavedModel's checkpoint, through the runtime's writer.

#include "dv/TensorFlow/Format/Checkpoint.h"

using namespace llvm;
using namespace dv::format;

Error dv::format::writeCheckpoint(
    const std::string &prefix,
    const std::map<std::string, StoredTensor> &tensors) {
  std::map<std::string, rt::checkpoint::Value> values;
  for (const auto &[key, tensor] : tensors)
    values[key] = {tensor.dtype, tensor.shape, tensor.bytes, tensor.strings};
  try {
    rt::checkpoint::write(prefix, values);
  } catch (const rt::Error &error) {
    return createStringError(error.what());
  }
  return Error::success();
}
