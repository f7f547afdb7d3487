// The simulated driver's calls that allocate, copy and fill memory.

#ifndef DV_LIB_SIMULATOR_TRANSFERS_H
#define DV_LIB_SIMULATOR_TRANSFERS_H

#include "dv/Runtime/CudaDriver.h"

namespace dv::rt::cuda::sim {

// Each is the member of Driver with the same name.

Result allocate(Address *address, size_t size);
Result free(Address address);
Result freePinned(void *block);
Result allocatePinned(void **block, size_t size, unsigned flags);
Result getMapped(Address *address, void *block, unsigned flags);
Result getPointerAttribute(void *value, PointerAttribute attribute,
                           Address pointer);
Result copyToDevice(Address to, const void *from, size_t size, Stream stream);
Result copyToHost(void *to, Address from, size_t size, Stream stream);
Result copyOnDevice(Address to, Address from, size_t size, Stream stream);
Result fill(Address start, unsigned char value, size_t size, Stream stream);
void reuse(Address block, size_t size, Stream stream);

} // namespace dv::rt::cuda::sim

#endif // DV_LIB_SIMULATOR_TRANSFERS_H
