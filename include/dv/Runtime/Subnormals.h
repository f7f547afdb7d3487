// TensorFlow's rule for subnormal floats: arithmetic reads and writes them as
// zero. It also spares a processor its slowest path.

#ifndef DV_RUNTIME_SUBNORMALS_H
#define DV_RUNTIME_SUBNORMALS_H

#include <cstdint>

namespace dv::rt {

/// Applies the rule to this thread, and then gives the caller its own back.
class FlushSubnormals {
public:
  FlushSubnormals();
  FlushSubnormals(const FlushSubnormals &) = delete;
  FlushSubnormals &operator=(const FlushSubnormals &) = delete;
  ~FlushSubnormals();

private:
  uint64_t callersMode;
};

} // namespace dv::rt

#endif // DV_RUNTIME_SUBNORMALS_H
