#pragma once

// What the planner tells the kernels. NVRTC reads this file too, so it includes nothing. The structs become literals in
// a kernel's source, as 32-bit words.
namespace gradmark::cuda::kernels {

constexpr int kMostThreads = 256;
// Kernels keep to the registers that let this many blocks share a multiprocessor.
constexpr int kBlocksPerMultiprocessor = 4;

// How a matrix is divided. A feature map is channels-last, so it has a row for each pixel. A thread keeps to one pack
// of neighbouring channels, and a block covers `lanes` packs of `block_rows` rows at a time. `tiles` blocks span the
// channels, and `chunks` of those take turns down the rows.
struct Tiling {
  int rows = 0;
  int channels = 0;
  int lanes = 0;
  int block_rows = 0;
  int tiles = 0;
  int chunks = 0;
};

// A ReLU, if `rectifies` is not 0. With a ceiling above 0 it is capped there.
struct Rectifier {
  int rectifies = 0;
  float ceiling = 0;
};

struct BatchNorm {
  // The values that each channel has.
  int count = 0;
  float epsilon = 0;
  float momentum = 0;
};

struct Pool {
  int in_height = 0;
  int in_width = 0;
  int out_height = 0;
  int out_width = 0;
  int kernel = 0;
  int stride = 0;
  int padding = 0;
};

// A max pool's record for a window whose ReLU let nothing through.
constexpr int kNoMaximum = 255;

struct PerSample {
  int pixels = 0;
  float factor = 1;
};

struct Dropout {
  unsigned seed_low = 0;
  unsigned seed_high = 0;
  float rate = 0;
};

// The rows of a batch norm's statistics [4, C]. Its output is x * scale + shift.
// NOLINTNEXTLINE(performance-enum-size)
enum Statistic { kMean, kVariance, kScale, kShift, kStatistics };

struct LayerNorm {
  float epsilon = 0;
  int is_rms = 0;
  // How many rows of the tiling lie side by side in one of the operands'.
  int heads = 1;
};

struct Rotary {
  // Half of a head's size.
  int half = 0;
  int positions = 0;
  // -1 turns a gradient back.
  float direction = 1;
};

// A server's attention. The KV cache of a layer is [slots, key heads * size], in pages of `page_tokens` slots.
struct Paging {
  int heads = 0;
  int key_heads = 0;
  int size = 0;
  int page_tokens = 0;
  // 0 for none.
  int window = 0;
  // The query heads that one block takes, which share a key head, and the parts into which it divides the positions.
  int group = 1;
  int splits = 1;
};
constexpr int kMostGroup = 4;

// The most rows that matrix_vector() takes.
constexpr int kMostVectors = 4;
// Quantised weights share a scale in blocks of this many.
constexpr int kScaledBlock = 32;

// The side of the squares in which a matrix is rounded to fp8 and transposed.
constexpr int kFp8Tile = 64;

// A decoded crop of dense RGB pixels. It starts at a multiple of kSourceUnit bytes.
constexpr int kSourceUnit = 256;
struct Source {
  int start = 0;
  int width = 0;
  int height = 0;
  int flips = 0;
};

// NOLINTNEXTLINE(performance-enum-size): all members are words.
enum class Rule : int { kSgd, kMomentum, kNesterov, kAdam, kAdamW, kRmsProp, kAdadelta };

// For a running mean. The other two are worked out in fp64, since `keep` is close to 1.
struct Decay {
  float keep = 0;
  float rest = 0;
  float logarithm = 0;
};

struct Update {
  Rule rule = Rule::kSgd;
  float learning_rate = 0;
  float weight_decay = 0;
  float epsilon = 0;
  // Of the velocity or the mean, and of the squares.
  Decay first;
  Decay second;
};

// What lasts from step to step besides the weights. It starts as zeros.
struct StepState {
  // The loss scale is the first one, halved this many times.
  int halvings;
  int good_steps;
  int updates;
  unsigned steps;
  int overflowed;
  int has_gradient;
  // The device's clock in nanoseconds, before and after the wait for other ranks.
  unsigned long long clock[2];  // NOLINT(modernize-avoid-c-arrays)
};

// Positions in what a training step tells the host.
// NOLINTNEXTLINE(performance-enum-size)
enum Answer { kLoss, kHasGradient, kOverflowed, kScaleUsed, kNextScale, kExchangeWait, kAnswerSize };

}  // namespace gradmark::cuda::kernels
