// The hash functions that models depend on, and the ops that apply them.

#include "Host/Hashing.h"

#include "BuiltinTable.h"
#include "Strided.h"

#include <farmhash.h>
#include <highwayhash/sip_hash.h>

using namespace dv::rt;

static constexpr uint64_t kMurmurFactor = 0xc6a4a7935bd1e995;

static uint64_t shiftMix(uint64_t value) { return value ^ value >> 47; }

/// MurmurHash64A's step for a whole word, and its finalizer.
static uint64_t mixWord(uint64_t state, uint64_t word) {
  return (state ^ shiftMix(word * kMurmurFactor) * kMurmurFactor) *
         kMurmurFactor;
}
static uint64_t finalizeMurmur(uint64_t state) {
  return shiftMix(shiftMix(state) * kMurmurFactor);
}

uint64_t dv::rt::murmur(std::string_view bytes) {
  constexpr uint64_t kSeed = 0xdecafcaffe;
  uint64_t state = kSeed ^ bytes.size() * kMurmurFactor;
  while (!bytes.empty()) {
    uint64_t word = 0;
    size_t taken = bytes.copy(reinterpret_cast<char *>(&word), sizeof word);
    state = taken == sizeof word ? mixWord(state, word)
                                 : (state ^ word) * kMurmurFactor;
    bytes.remove_prefix(taken);
  }
  return finalizeMurmur(state);
}

uint64_t dv::rt::fingerprint(std::string_view bytes) {
  return util::Fingerprint64(bytes.data(), bytes.size());
}

uint64_t dv::rt::mixFingerprints(uint64_t first, uint64_t second) {
  return finalizeMurmur(mixWord(first ^ kMurmurFactor, second));
}

uint64_t dv::rt::hashWithKey(std::span<const int64_t> key,
                             std::string_view bytes) {
  if (key.size() != 2)
    fail("a hash key has 2 numbers, not ", key.size());
  const highwayhash::SipHashState::Key words = {static_cast<uint64_t>(key[0]),
                                                static_cast<uint64_t>(key[1])};
  return highwayhash::SipHash(words, bytes.data(), bytes.size());
}

template <typename Hash>
static void hashToBuckets(Call &call, Hash &&hash) {
  auto buckets = call.get<int64_t>("num_buckets");
  if (buckets < 1)
    fail("there must be at least one bucket");
  Shape values;
  for (const std::string &text : call.input(0).strings())
    values.push_back(static_cast<int64_t>(hash(text) % buckets));
  call.addIntegers(values, call.input(0).getShape());
}

static void fingerprintRows(Call &call) {
  const Tensor &data = call.input(0);
  if (call.text(1) != "farmhash64")
    fail("the only method is farmhash64");
  int64_t width = countBetween(data, 1, data.getRank());
  Tensor result = call.addZeros({data.dim(0), sizeof(uint64_t)});
  auto hashRow = [&](int64_t row) {
    if (data.getDType() != DType::String || width == 1)
      return fingerprint(getElementBytes(data, row * width, width));
    std::vector<uint64_t> each;
    for (const std::string &text : data.strings().subspan(row * width, width))
      each.push_back(fingerprint(text));
    return fingerprint({reinterpret_cast<char *>(each.data()),
                        each.size() * sizeof(uint64_t)});
  };
  for (int64_t row = 0; row < data.dim(0); ++row)
    reinterpret_cast<uint64_t *>(result.getBytes())[row] = hashRow(row);
}

void dv::rt::addHashingBuiltins(BuiltinTable &table) {
  table["Fingerprint"] = fingerprintRows;
  table["StringToHashBucket"] = [](Call &call) { hashToBuckets(call, murmur); };
  table["StringToHashBucketFast"] = [](Call &call) {
    hashToBuckets(call, fingerprint);
  };
  table["StringToHashBucketStrong"] = [](Call &call) {
    hashToBuckets(call, [key = call.get<Shape>("key")](std::string_view text) {
      return hashWithKey(key, text);
    });
  };
  table.mark(&BuiltinInfo::isElementwise,
             {"StringToHashBucket", "StringToHashBucketFast",
              "StringToHashBucketStrong"});
}
