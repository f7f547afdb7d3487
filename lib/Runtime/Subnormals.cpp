// Sets the processor's mode for subnormal floats.

#include "dv/Runtime/Subnormals.h"

using namespace dv::rt;

#ifdef __x86_64__
/// Flush to zero, and denormals are zero.
static constexpr uint64_t kFlushBits = 0x8040;
static uint64_t getFloatMode() { return __builtin_ia32_stmxcsr(); }
static void setFloatMode(uint64_t mode) { __builtin_ia32_ldmxcsr(mode); }
#else
static constexpr uint64_t kFlushBits = 1 << 24;
static uint64_t getFloatMode() { return __builtin_arm_rsr64("fpcr"); }
static void setFloatMode(uint64_t mode) { __builtin_arm_wsr64("fpcr", mode); }
#endif

FlushSubnormals::FlushSubnormals() : callersMode(getFloatMode()) {
  setFloatMode(callersMode | kFlushBits);
}

FlushSubnormals::~FlushSubnormals() { setFloatMode(callersMode); }
