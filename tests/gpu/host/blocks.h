#pragma once

#include <functional>

// CUDA's threads and barriers on one thread of the host. A block's threads take turns, from barrier to barrier.
namespace gradmark::host {

struct Index {
  unsigned x = 0;
};
extern Index block_index;
extern Index thread_index;

// Ways to break a kernel on purpose.
struct Faults {
  bool skips_last_block = false;
  bool ignores_barriers = false;
};

// Successive calls take the blocks and the threads in opposite orders, so that a kernel that depends on either fails.
// Throws if only some of a block's threads reach a barrier.
void run_blocks(int blocks, int threads, const Faults& faults, const std::function<void()>& kernel);

void barrier();
unsigned barriers_passed();

}  // namespace gradmark::host
