// libnvjpeg on libjpeg-turbo, for the stand-in device, whose memory the host can write. It is built on NVIDIA's own
// header, so it shows whether gradmark's calls fit the real functions.
//   STAND_IN_NVJPEG  "hybrid": no hardware decoder. "fussy": the hardware refuses images of odd width. "failing": every
//                    batch fails. "wrong": red and blue change places. "slow": a batch takes a fifth of a second.

#include <nvjpeg.h>
#include <turbojpeg.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>
#include <thread>
#include <vector>

struct nvjpegHandle {
  nvjpegBackend_t backend;
};
struct nvjpegJpegState {
  int batch = 0;
  int buffers = 0;
  std::vector<unsigned char> decoded;
  size_t row = 0;
  bool is_on_device = false;
};
struct nvjpegJpegStream {
  std::vector<unsigned char> bytes;
};
struct nvjpegDecodeParams {
  int x = 0, y = 0, width = 0, height = 0;
  nvjpegOutputFormat_t format = NVJPEG_OUTPUT_UNCHANGED;
};
struct nvjpegJpegDecoder {};
struct nvjpegBufferPinned {};
struct nvjpegBufferDevice {};

namespace {

bool is(const std::string& mode) {
  const char* given = std::getenv("STAND_IN_NVJPEG");
  return given != nullptr && given == mode;
}

nvjpegStatus_t status_of(bool succeeded) { return succeeded ? NVJPEG_STATUS_SUCCESS : NVJPEG_STATUS_INVALID_PARAMETER; }

// 0 if it is no JPEG. With `pixels`, it is decoded whole.
int width_of(const unsigned char* bytes, size_t size, std::vector<unsigned char>* pixels = nullptr) {
  const std::unique_ptr<void, void (*)(void*)> jpeg(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  if (tj3DecompressHeader(jpeg.get(), bytes, size) != 0) return 0;
  const int width = tj3Get(jpeg.get(), TJPARAM_JPEGWIDTH);
  // The real one takes neither.
  if (tj3Get(jpeg.get(), TJPARAM_PROGRESSIVE) != 0 || tj3Get(jpeg.get(), TJPARAM_COLORSPACE) >= TJCS_CMYK) std::abort();
  if (pixels == nullptr) return width;
  pixels->resize(size_t{3} * width * tj3Get(jpeg.get(), TJPARAM_JPEGHEIGHT));
  const bool failed =
      tj3Decompress8(jpeg.get(), bytes, size, pixels->data(), 0, is("wrong") ? TJPF_BGR : TJPF_RGB) != 0;
  return failed && tj3GetErrorCode(jpeg.get()) == TJERR_FATAL ? 0 : width;
}

bool decode(const unsigned char* bytes, size_t size, const nvjpegDecodeParams& region, nvjpegJpegState& state) {
  std::vector<unsigned char> pixels;
  const int width = width_of(bytes, size, &pixels);
  if (width == 0 || region.format != NVJPEG_OUTPUT_RGBI || is("failing")) return false;
  state.row = size_t{3} * region.width;
  state.decoded.resize(state.row * region.height);
  for (int y = 0; y < region.height; ++y)
    std::memcpy(&state.decoded[y * state.row], &pixels.at(size_t{3} * ((region.y + y) * width + region.x)), state.row);
  return true;
}

void write(const nvjpegJpegState& state, const nvjpegImage_t& image) {
  for (size_t y = 0; y < state.decoded.size() / state.row; ++y)
    std::memcpy(image.channel[0] + y * image.pitch[0], &state.decoded[y * state.row], state.row);
}

template <class Object>
nvjpegStatus_t make(Object** made) {
  *made = new Object;
  return NVJPEG_STATUS_SUCCESS;
}

template <class Object>
nvjpegStatus_t destroy(Object* object) {
  delete object;
  return NVJPEG_STATUS_SUCCESS;
}

}  // namespace

nvjpegStatus_t nvjpegCreateEx(nvjpegBackend_t backend, nvjpegDevAllocator_t*, nvjpegPinnedAllocator_t*, unsigned,
                              nvjpegHandle_t* handle) {
  if (backend != (is("hybrid") ? NVJPEG_BACKEND_HYBRID : NVJPEG_BACKEND_HARDWARE)) return NVJPEG_STATUS_ARCH_MISMATCH;
  *handle = new nvjpegHandle{backend};
  return NVJPEG_STATUS_SUCCESS;
}
nvjpegStatus_t nvjpegDestroy(nvjpegHandle_t handle) { return destroy(handle); }
nvjpegStatus_t nvjpegJpegStateCreate(nvjpegHandle_t, nvjpegJpegState_t* state) { return make(state); }
nvjpegStatus_t nvjpegJpegStateDestroy(nvjpegJpegState_t state) { return destroy(state); }
nvjpegStatus_t nvjpegJpegStreamCreate(nvjpegHandle_t, nvjpegJpegStream_t* stream) { return make(stream); }
nvjpegStatus_t nvjpegJpegStreamDestroy(nvjpegJpegStream_t stream) { return destroy(stream); }
nvjpegStatus_t nvjpegDecodeParamsCreate(nvjpegHandle_t, nvjpegDecodeParams_t* parameters) { return make(parameters); }
nvjpegStatus_t nvjpegDecodeParamsDestroy(nvjpegDecodeParams_t parameters) { return destroy(parameters); }
nvjpegStatus_t nvjpegDecoderCreate(nvjpegHandle_t, nvjpegBackend_t backend, nvjpegJpegDecoder_t* decoder) {
  return backend == NVJPEG_BACKEND_HYBRID ? make(decoder) : status_of(false);
}
nvjpegStatus_t nvjpegDecoderDestroy(nvjpegJpegDecoder_t decoder) { return destroy(decoder); }
nvjpegStatus_t nvjpegDecoderStateCreate(nvjpegHandle_t, nvjpegJpegDecoder_t, nvjpegJpegState_t* state) {
  return make(state);
}
nvjpegStatus_t nvjpegBufferPinnedCreate(nvjpegHandle_t, nvjpegPinnedAllocator_t*, nvjpegBufferPinned_t* buffer) {
  return make(buffer);
}
nvjpegStatus_t nvjpegBufferPinnedDestroy(nvjpegBufferPinned_t buffer) { return destroy(buffer); }
nvjpegStatus_t nvjpegBufferDeviceCreate(nvjpegHandle_t, nvjpegDevAllocator_t*, nvjpegBufferDevice_t* buffer) {
  return make(buffer);
}
nvjpegStatus_t nvjpegBufferDeviceDestroy(nvjpegBufferDevice_t buffer) { return destroy(buffer); }
nvjpegStatus_t nvjpegStateAttachPinnedBuffer(nvjpegJpegState_t state, nvjpegBufferPinned_t) {
  return status_of(++state->buffers > 0);
}
nvjpegStatus_t nvjpegStateAttachDeviceBuffer(nvjpegJpegState_t state, nvjpegBufferDevice_t) {
  return status_of(++state->buffers > 0);
}

nvjpegStatus_t nvjpegDecodeParamsSetOutputFormat(nvjpegDecodeParams_t parameters, nvjpegOutputFormat_t format) {
  parameters->format = format;
  return NVJPEG_STATUS_SUCCESS;
}

nvjpegStatus_t nvjpegDecodeParamsSetROI(nvjpegDecodeParams_t parameters, int x, int y, int width, int height) {
  *parameters = {x, y, width, height, parameters->format};
  return NVJPEG_STATUS_SUCCESS;
}

nvjpegStatus_t nvjpegJpegStreamParseHeader(nvjpegHandle_t, const unsigned char* data, size_t length,
                                           nvjpegJpegStream_t stream) {
  stream->bytes.assign(data, data + length);
  return status_of(width_of(data, length) > 0);
}

nvjpegStatus_t nvjpegJpegStreamParse(nvjpegHandle_t handle, const unsigned char* data, size_t length, int, int,
                                     nvjpegJpegStream_t stream) {
  return nvjpegJpegStreamParseHeader(handle, data, length, stream);
}

// 0 means yes.
nvjpegStatus_t nvjpegDecodeBatchedSupportedEx(nvjpegHandle_t, nvjpegJpegStream_t stream, nvjpegDecodeParams_t,
                                              int* is_supported) {
  *is_supported = is("fussy") ? width_of(stream->bytes.data(), stream->bytes.size()) % 2 : 0;
  return NVJPEG_STATUS_SUCCESS;
}

nvjpegStatus_t nvjpegDecodeBatchedInitialize(nvjpegHandle_t handle, nvjpegJpegState_t state, int batch, int,
                                             nvjpegOutputFormat_t format) {
  state->batch = batch;
  return status_of(handle->backend == NVJPEG_BACKEND_HARDWARE && format == NVJPEG_OUTPUT_RGBI);
}

nvjpegStatus_t nvjpegDecodeBatchedEx(nvjpegHandle_t, nvjpegJpegState_t state, const unsigned char* const* data,
                                     const size_t* lengths, nvjpegImage_t* images, nvjpegDecodeParams_t* parameters,
                                     cudaStream_t) {
  if (is("slow")) std::this_thread::sleep_for(std::chrono::milliseconds(200));
  for (int i = 0; i < state->batch; ++i) {
    if (!decode(data[i], lengths[i], *parameters[i], *state)) return NVJPEG_STATUS_BAD_JPEG;
    write(*state, images[i]);
  }
  return NVJPEG_STATUS_SUCCESS;
}

nvjpegStatus_t nvjpegDecodeJpegHost(nvjpegHandle_t, nvjpegJpegDecoder_t, nvjpegJpegState_t state,
                                    nvjpegDecodeParams_t parameters, nvjpegJpegStream_t stream) {
  state->is_on_device = false;
  return status_of(state->buffers == 2 && decode(stream->bytes.data(), stream->bytes.size(), *parameters, *state));
}

nvjpegStatus_t nvjpegDecodeJpegTransferToDevice(nvjpegHandle_t, nvjpegJpegDecoder_t, nvjpegJpegState_t state,
                                                nvjpegJpegStream_t, cudaStream_t) {
  return status_of(state->is_on_device = true);
}

nvjpegStatus_t nvjpegDecodeJpegDevice(nvjpegHandle_t, nvjpegJpegDecoder_t, nvjpegJpegState_t state,
                                      nvjpegImage_t* image, cudaStream_t) {
  if (state->is_on_device) write(*state, *image);
  return status_of(state->is_on_device);
}
