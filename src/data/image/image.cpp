#include "data/image/image.h"

#include <fmt/format.h>
#include <png.h>
#include <turbojpeg.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/contains.h"
#include "base/io/files.h"

namespace gradmark {
namespace {

// Enough for any real progressive JPEG; crafted ones have thousands of scans and take minutes.
constexpr int kMostScans = 500;
// A GPU holds a whole batch of crops at once, at their own size.
constexpr int64_t kLargestPlainImage = 4'000'000;

class Png {
 public:
  explicit Png(std::string_view bytes) {
    image_.version = PNG_IMAGE_VERSION;
    check(png_image_begin_read_from_memory(&image_, bytes.data(), bytes.size()));
  }
  Png(const Png&) = delete;
  Png& operator=(const Png&) = delete;
  ~Png() { png_image_free(&image_); }

  Size size() const { return {static_cast<int>(image_.width), static_cast<int>(image_.height)}; }

  void read(uint8_t* rgba) {
    image_.format = PNG_FORMAT_RGBA;
    // Otherwise 16-bit samples would be taken as linear light, and come out brighter than other decoders give them.
    image_.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
    check(png_image_finish_read(&image_, nullptr, rgba, 0, nullptr));
  }

 private:
  void check(int succeeded) const {
    if (succeeded == 0) throw CorruptRecord(fmt::format("the PNG cannot be decoded: {}", image_.message));
  }

  png_image image_{};
};

}  // namespace

bool is_png(std::string_view bytes) { return bytes.starts_with("\x89PNG"); }

Decoder::Decoder() : jpeg_(nullptr, tj3Destroy) {}

Size Decoder::open(const Record& record) {
  record_ = &record;
  if (record.raw.width > 0) {
    size_ = record.raw;
  } else if (is_png(record.bytes)) {
    size_ = Png(record.bytes).size();
  } else if (record.bytes.starts_with("\xff\xd8")) {
    // A handle that did not see its last image through keeps state that would spoil this one. Otherwise it is kept,
    // since a new one asks the CPU for its features, which is slow in a VM.
    if (!std::exchange(jpeg_is_clean_, false)) jpeg_.reset(tj3Init(TJINIT_DECOMPRESS));
    if (!jpeg_) throw std::bad_alloc();
    tj3Set(jpeg_.get(), TJPARAM_SCANLIMIT, kMostScans);
    tj3SetCroppingRegion(jpeg_.get(), TJUNCROPPED);
    check_jpeg(tj3DecompressHeader(jpeg_.get(), as_bytes(record.bytes).data(), record.bytes.size()));
    size_ = {tj3Get(jpeg_.get(), TJPARAM_JPEGWIDTH), tj3Get(jpeg_.get(), TJPARAM_JPEGHEIGHT)};
  } else {
    throw CorruptRecord(record.bytes.empty() ? "the image is empty" : "the image is neither a JPEG nor a PNG");
  }
  if (size_.width < 1 || size_.height < 1) throw CorruptRecord("the image has no pixels");
  if (int64_t{size_.width} * size_.height > kLargestImage) {
    throw CorruptRecord(
        fmt::format("an image of {}x{} is above the limit of 100 megapixels", size_.width, size_.height));
  }
  return size_;
}

bool Decoder::is_plain_jpeg() const {
  const std::string& bytes = record_->bytes;
  if (record_->raw.width > 0 || !bytes.starts_with("\xff\xd8") || !bytes.ends_with("\xff\xd9")) return false;
  const auto get = [&](int parameter) { return tj3Get(jpeg_.get(), parameter); };
  return get(TJPARAM_PROGRESSIVE) == 0 && get(TJPARAM_ARITHMETIC) == 0 && get(TJPARAM_LOSSLESS) == 0 &&
         get(TJPARAM_PRECISION) == 8 && contains(std::array{TJCS_YCbCr, TJCS_GRAY}, get(TJPARAM_COLORSPACE)) &&
         contains(std::array{TJSAMP_444, TJSAMP_422, TJSAMP_420, TJSAMP_GRAY}, get(TJPARAM_SUBSAMP)) &&
         int64_t{size_.width} * size_.height <= kLargestPlainImage;
}

Pixels Decoder::decode(const Region& region) {
  Region decoded{0, 0, size_.width, size_.height};
  if (record_->raw.width > 0) {
    expand_raw();
  } else if (is_png(record_->bytes)) {
    decode_png();
  } else {
    decoded = decode_jpeg(region);
  }
  const int64_t stride = 4L * decoded.width;
  return {
      &pixels_[(region.y - decoded.y) * stride + 4L * (region.x - decoded.x)], {region.width, region.height}, stride};
}

Region Decoder::decode_jpeg(const Region& wanted) {
  Region region{0, 0, size_.width, size_.height};
  // A crop must start at a block, and libjpeg-turbo knows the block's size only for the usual kinds of subsampling.
  // A lossless JPEG has no blocks.
  const int subsampling = tj3Get(jpeg_.get(), TJPARAM_SUBSAMP);
  const bool lossless = tj3Get(jpeg_.get(), TJPARAM_LOSSLESS) == 1;
  if (subsampling != TJSAMP_UNKNOWN && !lossless) {
    const int spare = wanted.x % tjMCUWidth[subsampling];
    region = {wanted.x - spare, wanted.y, wanted.width + spare, wanted.height};
    check_jpeg(tj3SetCroppingRegion(jpeg_.get(), {region.x, region.y, region.width, region.height}));
  }
  const int colours = tj3Get(jpeg_.get(), TJPARAM_COLORSPACE);
  const bool inks = colours == TJCS_CMYK || colours == TJCS_YCCK;
  uint8_t* out = room_for({region.width, region.height});
  const std::span bytes = as_bytes(record_->bytes);
  // libjpeg-turbo converts no colours in a lossless JPEG.
  const bool stays_grey = lossless && colours == TJCS_GRAY;
  const int colour_format = inks ? TJPF_CMYK : TJPF_RGBX;
  const int code =
      tj3Decompress8(jpeg_.get(), bytes.data(), bytes.size(), out, 0, stays_grey ? TJPF_GRAY : colour_format);
  check_jpeg(code);
  jpeg_is_clean_ = code == 0;
  for (int64_t i = stays_grey ? int64_t{region.width} * region.height : 0; i-- > 0;)
    std::memset(out + 4 * i, out[i], 4);
  // Inks are stored inverted, as Adobe does it: 255 is none.
  for (int64_t i = 0; inks && i < 4L * region.width * region.height; i += 4) {
    for (int colour = 0; colour < 3; ++colour) out[i + colour] = (out[i + colour] * out[i + 3] + 127) / 255;
  }
  return region;
}

void Decoder::decode_png() { Png(record_->bytes).read(room_for(size_)); }

void Decoder::expand_raw() {
  const int64_t count = int64_t{size_.width} * size_.height;
  const int64_t channels = std::ssize(record_->bytes) / count;
  uint8_t* out = room_for(size_);
  for (int64_t i = 0; i < count; ++i) {
    for (int colour = 0; colour < 3; ++colour) out[4 * i + colour] = record_->bytes[channels * i + colour % channels];
  }
}

void Decoder::check_jpeg(int code) const {
  if (code == 0) return;
  const std::string message = tj3GetErrorStr(jpeg_.get());
  // Stray bytes between markers and the like are common in ImageNet, and every framework lets them pass.
  if (tj3GetErrorCode(jpeg_.get()) == TJERR_WARNING && !message.starts_with("Premature end of JPEG")) return;
  throw CorruptRecord("the JPEG cannot be decoded: " + message);
}

uint8_t* Decoder::room_for(Size size) {
  pixels_.resize(std::max(pixels_.size(), size_t{4} * size.width * size.height));
  return pixels_.data();
}

}  // namespace gradmark
