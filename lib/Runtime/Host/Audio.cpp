// WAV files, spectrograms and cepstral coefficients.

#include "BuiltinTable.h"
#include "Host/Fourier.h"
#include "Numeric.h"

#include <algorithm>
#include <bit>
#include <numbers>

using namespace dv::rt;
using std::numbers::pi;

template <typename T>
static T readAt(std::string_view bytes, size_t offset) {
  T value{};
  if (offset > bytes.size() || bytes.copy(reinterpret_cast<char *>(&value),
                                          sizeof value, offset) != sizeof value)
    fail("the WAV file is cut short");
  return value;
}

static std::string_view findChunk(std::string_view file,
                                  std::string_view name) {
  constexpr size_t kFileHeader = 12, kChunkHeader = 8;
  if (file.size() < kFileHeader || !file.starts_with("RIFF") ||
      file.substr(8, 4) != "WAVE")
    fail("it is not a WAV file");
  for (size_t at = kFileHeader;;) {
    size_t size = readAt<uint32_t>(file, at + 4);
    if (size > file.size() - at - kChunkHeader)
      fail("the WAV file is cut short");
    if (file.substr(at, 4) == name)
      return file.substr(at + kChunkHeader, size);
    at += kChunkHeader + size + size % 2;
  }
}

static void decodeWav(Call &call) {
  std::string_view format = findChunk(call.text(0), "fmt "),
                   data = findChunk(call.text(0), "data");
  int64_t stored = readAt<uint16_t>(format, 2);
  if (readAt<uint16_t>(format, 0) != 1 || readAt<uint16_t>(format, 14) != 16 ||
      stored == 0)
    fail("only WAV files of 16-bit PCM can be read");
  int64_t frames = std::ssize(data) / 2 / stored;
  auto samples = call.get<int64_t>("desired_samples", -1),
       channels = call.get<int64_t>("desired_channels", -1);
  Shape shape = {samples < 0 ? frames : samples,
                 channels < 0 ? stored : channels};
  std::vector<double> values(countElements(shape));
  for (int64_t frame = 0; frame < std::min(frames, shape[0]); ++frame)
    for (int64_t channel = 0; channel < shape[1]; ++channel)
      values[frame * shape[1] + channel] =
          readAt<int16_t>(
              data, 2 * (frame * stored + std::min(channel, stored - 1))) /
          32768.0;
  call.addReals(values, shape);
  call.addIntegers(Shape{readAt<uint32_t>(format, 4)}, Shape());
}

template <typename T>
static void appendField(std::string &file, int64_t value) {
  auto field = static_cast<T>(value);
  file.append(reinterpret_cast<const char *>(&field), sizeof field);
}

static void encodeWav(Call &call) {
  constexpr int64_t kHeaderSize = 44;
  const Tensor &audio = call.input(0, 2);
  int64_t channels = audio.dim(1), rate = call.integer(1),
          bytes = 2 * audio.size();
  if (channels < 1 || channels > UINT16_MAX || rate < 1 ||
      kHeaderSize + bytes > UINT32_MAX)
    fail("a WAV file cannot hold audio of shape ", toString(audio.getShape()),
         " at the rate ", rate);
  std::string file = "RIFF";
  appendField<uint32_t>(file, kHeaderSize + bytes - 8);
  file += "WAVEfmt ";
  // The chunk's size, and the code for PCM.
  appendField<uint32_t>(file, 16);
  appendField<uint16_t>(file, 1);
  appendField<uint16_t>(file, channels);
  appendField<uint32_t>(file, rate);
  // The bytes in a second and in a frame, and the bits in a sample.
  appendField<uint32_t>(file, rate * 2 * channels);
  appendField<uint16_t>(file, 2 * channels);
  appendField<uint16_t>(file, 16);
  file += "data";
  appendField<uint32_t>(file, bytes);
  for (double sample : widen<double>(audio)) {
    double level = std::clamp(std::round(sample * 32768), -32768.0, 32767.0);
    appendField<int16_t>(file, std::isnan(level) ? 0 : std::lround(level));
  }
  call.addStrings({std::move(file)}, Shape());
}

static void computeSpectrogram(Call &call) {
  const Tensor &input = call.input(0, 2);
  auto window = call.get<int64_t>("window_size"),
       stride = call.get<int64_t>("stride");
  if (window < 2 || window > INT32_MAX || stride < 1)
    fail("the window needs two samples, and the stride one");
  auto length = static_cast<int64_t>(std::bit_ceil<uint64_t>(window));
  int64_t channels = input.dim(1),
          frames =
              input.dim(0) < window ? 0 : (input.dim(0) - window) / stride + 1;
  bool squared = call.get<int64_t>("magnitude_squared", 0);
  std::vector<double> samples = widen<double>(input), hann(window), magnitudes;
  for (int64_t i = 0; i < window; ++i)
    hann[i] = 0.5 - 0.5 * std::cos(2 * pi * static_cast<double>(i) /
                                   static_cast<double>(window));
  for (int64_t channel = 0; channel < channels; ++channel)
    for (int64_t frame = 0; frame < frames; ++frame) {
      std::vector<Complex> row(length);
      for (int64_t i = 0; i < window; ++i)
        row[i] = hann[i] * samples[(frame * stride + i) * channels + channel];
      transformInPlace(row);
      for (Complex bin : std::span(row).first(length / 2 + 1))
        magnitudes.push_back(squared ? std::norm(bin) : std::abs(bin));
    }
  call.addReals(magnitudes, Shape{channels, frames, length / 2 + 1});
}

static double toMel(double hertz) { return 1127 * std::log1p(hertz / 700); }

static void computeMfcc(Call &call) {
  const Tensor &input = call.input(0, 3);
  double low = call.get<double>("lower_frequency_limit", 20),
         high = call.get<double>("upper_frequency_limit", 4000);
  auto bands = call.get<int64_t>("filterbank_channel_count", 40),
       count = call.get<int64_t>("dct_coefficient_count", 13);
  int64_t bins = input.dim(2);
  double hertzPerBin = call.real(1) / 2 / static_cast<double>(bins - 1);
  if (count < 1 || count > bands || bins < 2 ||
      !(0 <= low && low < high && hertzPerBin > 0))
    fail("the limits, the counts or the sample rate are out of range");
  double first = std::floor(1.5 + low / hertzPerBin),
         last = std::floor(high / hertzPerBin);
  if (last >= static_cast<double>(bins))
    fail("the upper frequency limit is above half the sample rate");
  auto size = static_cast<double>(bands);
  double spacing = (toMel(high) - toMel(low)) / (size + 1);
  std::vector<double> powers(bins), coefficients;
  for (int64_t start = 0; start < input.size(); start += bins) {
    widen<double>(input, powers, start);
    // The mel filter bank: each bin is split between two triangular filters. A
    // spare filter at each end takes what falls outside.
    std::vector<double> energies(bands + 2);
    for (auto bin = static_cast<int64_t>(std::min(first, last + 1));
         bin <= static_cast<int64_t>(last); ++bin) {
      double place =
          (toMel(static_cast<double>(bin) * hertzPerBin) - toMel(low)) /
          spacing;
      double below = std::clamp(std::floor(place), 0.0, size),
             magnitude = std::sqrt(powers[bin]);
      energies[static_cast<size_t>(below)] += magnitude * (below + 1 - place);
      energies[static_cast<size_t>(below) + 1] += magnitude * (place - below);
    }
    for (double &energy : energies)
      energy = std::log(std::max(energy, 1e-12));
    // DCT-II.
    for (int64_t i = 0; i < count; ++i) {
      double &sum = coefficients.emplace_back();
      for (int64_t band = 0; band < bands; ++band)
        sum +=
            std::sqrt(2 / size) * energies[band + 1] *
            std::cos(pi / size * static_cast<double>(i * (2 * band + 1)) / 2);
    }
  }
  call.addReals(coefficients, Shape{input.dim(0), input.dim(1), count});
}

void dv::rt::addAudioBuiltins(BuiltinTable &table) {
  table["AudioSpectrogram"] = computeSpectrogram;
  table["DecodeWav"] = decodeWav;
  table["EncodeWav"] = encodeWav;
  table["Mfcc"] = computeMfcc;
}
