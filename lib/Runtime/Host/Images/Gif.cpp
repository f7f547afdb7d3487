// Reads GIF files with giflib. As in TensorFlow, the canvas is as large as the
// largest frame, and each frame is drawn over the last whatever its disposal.
//
// The records are read one by one, since DGifSlurp would allocate any size that
// a file claims.

#include "Host/Images/Codecs.h"
#include "Strided.h"

#include <gif_lib.h>

using namespace dv::rt;

namespace {

struct GifFrame {
  int64_t top, left;
  int transparent;
  std::vector<GifColorType> palette;
  /// Positions in the palette, as [height, width].
  Tensor pixels;
};

class GifReader {
public:
  explicit GifReader(std::string_view file) : rest(file) {
    int error = 0;
    gif = DGifOpen(&rest, readBytes, &error);
    if (!gif)
      refuse(error);
  }
  GifReader(const GifReader &) = delete;
  GifReader &operator=(const GifReader &) = delete;
  ~GifReader() { DGifCloseFile(gif, nullptr); }

  std::vector<GifFrame> readFrames() {
    std::vector<GifFrame> frames;
    while (true) {
      GifRecordType type = UNDEFINED_RECORD_TYPE;
      check(DGifGetRecordType(gif, &type));
      if (type == TERMINATE_RECORD_TYPE)
        return frames;
      if (type == IMAGE_DESC_RECORD_TYPE)
        frames.push_back(readFrame());
      else
        readExtension();
    }
  }

private:
  static int readBytes(GifFileType *gif, GifByteType *target, int size) {
    auto &rest = *static_cast<std::string_view *>(gif->UserData);
    size_t count = rest.copy(reinterpret_cast<char *>(target), size);
    rest.remove_prefix(count);
    return static_cast<int>(count);
  }

  [[noreturn]] static void refuse(int error) {
    const char *cause = GifErrorString(error);
    fail("the GIF file is damaged: ", cause ? cause : "it cannot be read");
  }
  void check(int status) const {
    if (status != GIF_OK)
      refuse(gif->Error);
  }

  void readExtension() {
    int code = 0;
    GifByteType *block = nullptr;
    check(DGifGetExtension(gif, &code, &block));
    GraphicsControlBlock control{};
    // A block starts with its length.
    if (code == GRAPHICS_EXT_FUNC_CODE && block && !transparent &&
        DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK)
      transparent = control.TransparentColor;
    while (block)
      check(DGifGetExtensionNext(gif, &block));
  }

  GifFrame readFrame() {
    check(DGifGetImageDesc(gif));
    const GifImageDesc &place = gif->Image;
    const ColorMapObject *map =
        place.ColorMap ? place.ColorMap : gif->SColorMap;
    if (!map)
      fail("the GIF file is damaged: a frame has no palette");
    GifFrame frame{place.Top,
                   place.Left,
                   transparent.value_or(NO_TRANSPARENT_COLOR),
                   {map->Colors, map->Colors + map->ColorCount},
                   allocateImage(DType::U8, {place.Height, place.Width})};
    transparent.reset();
    auto readRows = [&](int64_t first, int64_t step) {
      for (int64_t row = first; row < place.Height; row += step)
        check(DGifGetLine(gif,
                          &frame.pixels.values<uint8_t>()[row * place.Width],
                          place.Width));
    };
    if (!place.Interlace) {
      readRows(0, 1);
      return frame;
    }
    for (auto [first, step] : {std::pair{0, 8}, {4, 8}, {2, 4}, {1, 2}})
      readRows(first, step);
    return frame;
  }

  std::string_view rest;
  GifFileType *gif;
  /// What a control block has said of the next frame.
  std::optional<int> transparent;
};

} // namespace

static void drawGifFrame(const GifFrame &frame, uint8_t *canvas, int64_t height,
                         int64_t width) {
  int64_t rows = std::min(frame.pixels.dim(0), height - frame.top),
          columns = std::min(frame.pixels.dim(1), width - frame.left);
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t column = 0; column < columns; ++column) {
      int index =
          frame.pixels.values<uint8_t>()[row * frame.pixels.dim(1) + column];
      if (index == frame.transparent)
        continue;
      checkIndex(index, std::ssize(frame.palette), "GIF file's colour");
      uint8_t *pixel =
          canvas + 3 * ((frame.top + row) * width + frame.left + column);
      pixel[0] = frame.palette[index].Red;
      pixel[1] = frame.palette[index].Green;
      pixel[2] = frame.palette[index].Blue;
    }
}

Tensor dv::rt::decodeGif(std::string_view file, bool onlyFirstFrame) {
  std::vector<GifFrame> frames = GifReader(file).readFrames();
  if (frames.empty())
    fail("the GIF file has no frames");
  int64_t height = 0, width = 0;
  for (const GifFrame &frame : frames) {
    height = std::max(height, frame.pixels.dim(0));
    width = std::max(width, frame.pixels.dim(1));
  }
  int64_t count = onlyFirstFrame ? 1 : std::ssize(frames),
          size = height * width * 3;
  Tensor images = allocateImage(DType::U8, {count, height, width, 3});
  for (int64_t i = 0; i < count; ++i) {
    uint8_t *canvas = &images.values<uint8_t>()[i * size];
    if (i > 0)
      std::copy_n(canvas - size, size, canvas);
    drawGifFrame(frames[i], canvas, height, width);
  }
  return images;
}
