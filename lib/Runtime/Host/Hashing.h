// The hash functions that models depend on, bit for bit.

#ifndef DV_LIB_RUNTIME_HOST_HASHING_H
#define DV_LIB_RUNTIME_HOST_HASHING_H

#include <cstdint>
#include <span>
#include <string_view>

namespace dv::rt {

/// MurmurHash64A, with TensorFlow's seed.
uint64_t murmur(std::string_view bytes);
/// FarmHash's Fingerprint64.
uint64_t fingerprint(std::string_view bytes);
/// TensorFlow's FingerprintCat64, which depends on the order of the two.
uint64_t mixFingerprints(uint64_t first, uint64_t second);
/// SipHash. Fails unless the key has two words.
uint64_t hashWithKey(std::span<const int64_t> key, std::string_view bytes);

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_HOST_HASHING_H
