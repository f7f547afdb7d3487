// Work for a stream, written down as words before the driver is told of it.

#include "Cuda/Commands.h"

using namespace dv::rt;
using namespace dv::rt::cuda;

Result CommandList::issue(const Driver &driver, Stream stream,
                          size_t &position) {
  while (position < words.size()) {
    const auto *kind = std::bit_cast<const Kind *>(words[position]);
    auto body =
        std::span(words).subspan(position + kHeaderWords, words[position + 1]);
    if (Result result = kind->issue(driver, stream, body); result != kSuccess)
      return result;
    position += kHeaderWords + body.size();
  }
  return kSuccess;
}

Result Launch::issue(const Driver &driver, Stream stream,
                     std::span<uint64_t> arguments) const {
  thread_local std::vector<void *> parameters;
  try {
    parameters.resize(arguments.size());
  } catch (const std::bad_alloc &) {
    // An exception must not leave a capture open.
    return kOutOfMemory;
  }
  for (size_t i = 0; i < arguments.size(); ++i)
    parameters[i] = &arguments[i];
  return driver.launch(function, blocks, 1, 1, threads, 1, 1, sharedBytes,
                       stream, parameters.data(), nullptr);
}

Result Copy::issue(const Driver &driver, Stream stream,
                   std::span<uint64_t>) const {
  auto target = std::bit_cast<Address>(to),
       source = std::bit_cast<Address>(from);
  switch (direction) {
  case Direction::ToDevice:
    return driver.copyToDevice(target, from, bytes, stream);
  case Direction::ToHost: return driver.copyToHost(to, source, bytes, stream);
  case Direction::OnDevice:
    return driver.copyOnDevice(target, source, bytes, stream);
  }
  return kInvalidValue;
}

Result ReuseHint::issue(const Driver &driver, Stream stream,
                        std::span<uint64_t>) const {
  driver.reuse(std::bit_cast<Address>(block), bytes, stream);
  return kSuccess;
}
