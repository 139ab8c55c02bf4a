#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "data/record.h"

namespace gradmark {

struct Region {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;
};

// Pixels of four bytes: red, green, blue and one that means nothing.
struct Pixels {
  const uint8_t* data = nullptr;
  Size size;
  // Bytes from row to row.
  int64_t stride = 0;
};

bool is_png(std::string_view bytes);

// Decodes JPEG (grey, CMYK and progressive too), PNG and raw records, told apart by content. Like TensorFlow and
// torchvision, it ignores EXIF rotation. It keeps its buffers, so each thread has one. Its methods throw Damage.
class Decoder {
 public:
  Decoder();

  // Reads the header. The record must live until decode() has returned.
  Size open(const Record& record);
  // Whether that record is a JPEG of the ordinary kind and size, with its end in place. A GPU's decoder takes no other,
  // or would not notice the damage.
  bool is_plain_jpeg() const;
  // Decodes no more of a JPEG than it has to. The pixels are valid until the next call.
  Pixels decode(const Region& region);

 private:
  Region decode_jpeg(const Region& wanted);
  void decode_png();
  void expand_raw();
  void check_jpeg(int code) const;
  uint8_t* room_for(Size size);

  std::unique_ptr<void, void (*)(void*)> jpeg_;
  bool jpeg_is_clean_ = false;
  const Record* record_ = nullptr;
  Size size_;
  std::vector<uint8_t> pixels_;
};

}  // namespace gradmark
