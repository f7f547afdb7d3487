// Reads tf.Example and tf.SequenceExample, without a protobuf library.

#include "Host/Features.h"

#include <array>
#include <cstring>
#include <optional>

using namespace dv::rt;

[[noreturn]] static void failToParse() { fail("it is not a valid tf.Example"); }

static uint64_t takeVarint(std::string_view &bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    auto byte = static_cast<uint8_t>(bytes[0]);
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80)
      return value;
  }
  failToParse();
}

/// Calls `visit` with each field's number and the bytes of its value. A lone
/// number thus looks like a packed list of one.
template <typename Visitor>
static void forEachField(std::string_view message, Visitor &&visit) {
  while (!message.empty()) {
    uint64_t tag = takeVarint(message), size = 0;
    std::string_view rest = message;
    switch (tag & 7) {
    case 0:
      takeVarint(rest);
      size = message.size() - rest.size();
      break;
    case 1: size = 8; break;
    case 2: size = takeVarint(message); break;
    case 5: size = 4; break;
    default: failToParse();
    }
    if (size > message.size() || tag >> 3 == 0)
      failToParse();
    visit(tag >> 3, message.substr(0, size));
    message.remove_prefix(size);
  }
}

/// Every field with the number `wanted`.
static std::vector<std::string_view> getFields(std::string_view message,
                                               uint64_t wanted) {
  std::vector<std::string_view> fields;
  forEachField(message, [&](uint64_t number, std::string_view value) {
    if (number == wanted)
      fields.push_back(value);
  });
  return fields;
}

static void forEachEntry(std::string_view example, uint64_t mapNumber,
                         const FeatureVisitor &visit) {
  auto readEntry = [&](uint64_t number, std::string_view entry) {
    if (number != 1)
      return;
    std::array<std::string_view, 3> fields;
    forEachField(entry, [&](uint64_t field, std::string_view value) {
      if (field < fields.size())
        fields[field] = value;
    });
    visit(fields[1], fields[2]);
  };
  forEachField(example, [&](uint64_t number, std::string_view map) {
    if (number == mapNumber)
      forEachField(map, readEntry);
  });
}

void dv::rt::forEachFeature(std::string_view example,
                            const FeatureVisitor &visit) {
  forEachEntry(example, 1, visit);
}

void dv::rt::forEachFeatureList(std::string_view sequenceExample,
                                const FeatureVisitor &visit) {
  forEachEntry(sequenceExample, 2, visit);
}

std::vector<std::string_view> dv::rt::readFeatureList(std::string_view list) {
  return getFields(list, 1);
}

void FeatureValues::addList(std::string_view list) {
  forEachField(list, [&](uint64_t number, std::string_view run) {
    if (number != 1)
      return;
    if (dtype == DType::String) {
      strings.push_back(run);
    } else if (dtype == DType::F32) {
      if (run.size() % sizeof(float) != 0)
        failToParse();
      for (; !run.empty(); run.remove_prefix(sizeof(float)))
        std::memcpy(&floats.emplace_back(), run.data(), sizeof(float));
    } else {
      while (!run.empty())
        integers.push_back(static_cast<int64_t>(takeVarint(run)));
    }
  });
}

bool FeatureValues::add(std::string_view feature) {
  constexpr std::array kKinds = {DType::String, DType::F32, DType::I64};
  std::optional<std::string_view> last;
  forEachField(feature, [&](uint64_t number, std::string_view list) {
    if (number > kKinds.size())
      failToParse();
    if (kKinds[number - 1] != dtype)
      fail("it holds ", getName(kKinds[number - 1]), ", not ", getName(dtype));
    last = list;
  });
  if (last)
    addList(*last);
  return last.has_value();
}

int64_t FeatureValues::size() const {
  return std::ssize(strings) + std::ssize(floats) + std::ssize(integers);
}

Tensor FeatureValues::toTensor() const {
  if (size() == 0)
    return Tensor::allocate(dtype, {0});
  if (dtype == DType::String)
    return Tensor::fromStrings({size()}, {strings.begin(), strings.end()});
  if (dtype == DType::F32)
    return Tensor::borrow(dtype, {size()}, floats.data()).clone();
  return Tensor::fromIntegers(dtype, {size()}, integers);
}
