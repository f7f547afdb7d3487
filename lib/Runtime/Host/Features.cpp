// Reads tf.Example and tf.SequenceExample from protobuf's wire format:
//
//   Example          1: Features
//   SequenceExample  1: Features, 2: FeatureLists
//   Features         1: map<string, Feature>
//   FeatureLists     1: map<string, FeatureList>
//   FeatureList      1: repeated Feature
//   Feature          1: BytesList, or 2: FloatList, or 3: Int64List
//   each list        1: repeated value, which may be packed

#include "Host/Features.h"

#include "Host/Protobuf.h"

#include <array>
#include <cstring>
#include <optional>

using namespace dv::rt;
using protozero::pbf_reader;
using WireType = protozero::pbf_wire_type;

[[noreturn]] static void failToParse() { fail("it is not a valid tf.Example"); }

/// Calls `visit` with a reader at each field, which it must consume or skip.
template <typename Visitor>
static void forEachField(std::string_view message, Visitor &&visit) {
  try {
    for (pbf_reader field(message.data(), message.size()); field.next();)
      visit(field);
  } catch (const protozero::exception &) {
    failToParse();
  }
}

/// Calls `visit` with each submessage that has the field number `number`.
template <typename Visitor>
static void forEachMessage(std::string_view message, uint32_t number,
                           Visitor &&visit) {
  forEachField(message, [&](pbf_reader &field) {
    if (field.tag() == number &&
        field.has_wire_type(WireType::length_delimited))
      visit(takeBytes(field));
    else
      field.skip();
  });
}

static void readMapEntry(std::string_view entry, const FeatureVisitor &visit) {
  std::string_view key, value;
  forEachField(entry, [&](pbf_reader &field) {
    bool isDelimited = field.has_wire_type(WireType::length_delimited);
    if (isDelimited && field.tag() == 1)
      key = takeBytes(field);
    else if (isDelimited && field.tag() == 2)
      value = takeBytes(field);
    else
      field.skip();
  });
  visit(key, value);
}

static void forEachMapEntry(std::string_view example, uint32_t number,
                            const FeatureVisitor &visit) {
  forEachMessage(example, number, [&](std::string_view map) {
    forEachMessage(map, 1,
                   [&](std::string_view entry) { readMapEntry(entry, visit); });
  });
}

void dv::rt::forEachFeature(std::string_view example,
                            const FeatureVisitor &visit) {
  forEachMapEntry(example, 1, visit);
}

void dv::rt::forEachFeatureList(std::string_view sequenceExample,
                                const FeatureVisitor &visit) {
  forEachMapEntry(sequenceExample, 2, visit);
}

std::vector<std::string_view> dv::rt::readFeatureList(std::string_view list) {
  std::vector<std::string_view> features;
  forEachMessage(
      list, 1, [&](std::string_view feature) { features.push_back(feature); });
  return features;
}

static void appendPackedFloats(std::string_view packed,
                               std::vector<float> &floats) {
  if (packed.size() % sizeof(float) != 0)
    failToParse();
  for (; !packed.empty(); packed.remove_prefix(sizeof(float)))
    std::memcpy(&floats.emplace_back(), packed.data(), sizeof(float));
}

void FeatureValues::addList(std::string_view list) {
  forEachField(list, [&](pbf_reader &field) {
    bool isDelimited = field.has_wire_type(WireType::length_delimited);
    if (field.tag() != 1) {
      field.skip();
    } else if (dtype == DType::String && isDelimited) {
      strings.push_back(takeBytes(field));
    } else if (dtype == DType::F32 && isDelimited) {
      appendPackedFloats(takeBytes(field), floats);
    } else if (dtype == DType::F32 && field.has_wire_type(WireType::fixed32)) {
      floats.push_back(field.get_float());
    } else if (dtype == DType::I64 && isDelimited) {
      for (int64_t value : field.get_packed_int64())
        integers.push_back(value);
    } else if (dtype == DType::I64 && field.has_wire_type(WireType::varint)) {
      integers.push_back(field.get_int64());
    } else {
      failToParse();
    }
  });
}

bool FeatureValues::add(std::string_view feature) {
  constexpr std::array kKinds = {DType::String, DType::F32, DType::I64};
  // The lists are a oneof, so the last one counts.
  std::optional<std::string_view> last;
  forEachField(feature, [&](pbf_reader &field) {
    if (field.tag() > kKinds.size() ||
        !field.has_wire_type(WireType::length_delimited))
      failToParse();
    if (DType kind = kKinds[field.tag() - 1]; kind != dtype)
      fail("it holds ", getName(kind), ", not ", getName(dtype));
    last = takeBytes(field);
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
