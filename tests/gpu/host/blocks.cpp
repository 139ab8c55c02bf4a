#include "gpu/host/blocks.h"

#include <ucontext.h>

#include <deque>
#include <utility>
#include <vector>

#include "base/error.h"

namespace gradmark::host {

Index block_index;
Index thread_index;

namespace {

// A thread gets a stack of its own only if the one before it has stopped at a barrier.
struct Fiber {
  std::vector<char> stack = std::vector<char>(size_t{64} << 10);
  ucontext_t context{};
  unsigned thread = 0;
};

struct Block {
  const std::function<void()>* kernel = nullptr;
  int threads = 0;
  bool is_reversed = false;
  bool ignores_barriers = false;
  int started = 0;
  int finished = 0;
  ucontext_t scheduler{};
  Fiber* running = nullptr;
  // At the next barrier, and past the last one.
  std::deque<Fiber*> waiting, released;
  unsigned barriers = 0;
};
Block block;

void run_threads() {
  while (block.started < block.threads) {
    const int turn = block.started++;
    thread_index.x = block.running->thread = block.is_reversed ? block.threads - 1 - turn : turn;
    (*block.kernel)();
    ++block.finished;
  }
}

void resume(Fiber& fiber, ucontext_t& from = block.scheduler) {
  block.running = &fiber;
  thread_index.x = fiber.thread;
  swapcontext(&from, &fiber.context);
}

Fiber& next_released() {
  Fiber* fiber = block.released.front();
  block.released.pop_front();
  return *fiber;
}

void run_block() {
  static std::deque<Fiber> fibers;
  block.started = block.finished = 0;
  for (size_t used = 0; block.started < block.threads; ++used) {
    Fiber& fiber = used < fibers.size() ? fibers[used] : fibers.emplace_back();
    getcontext(&fiber.context);
    fiber.context.uc_stack = {.ss_sp = fiber.stack.data(), .ss_size = fiber.stack.size()};
    fiber.context.uc_link = &block.scheduler;
    makecontext(&fiber.context, run_threads, 0);
    resume(fiber);
  }
  while (!block.waiting.empty()) {
    std::deque<Fiber*> arrived = std::exchange(block.waiting, {});
    if (block.finished > 0) throw Error("some threads of a block ended while others wait at a barrier");
    block.released = std::move(arrived);
    ++block.barriers;
    while (!block.released.empty()) resume(next_released());
  }
}

}  // namespace

void barrier() {
  if (block.ignores_barriers) return;
  block.waiting.push_back(block.running);
  // Each switch is a system call, so a thread hands over to the next itself.
  if (!block.released.empty()) return resume(next_released(), block.running->context);
  swapcontext(&block.running->context, &block.scheduler);
}

unsigned barriers_passed() { return block.barriers; }

void run_blocks(int blocks, int threads, const Faults& faults, const std::function<void()>& kernel) {
  block.kernel = &kernel;
  block.threads = threads;
  block.is_reversed = !block.is_reversed;
  block.ignores_barriers = faults.ignores_barriers;
  if (faults.skips_last_block) --blocks;
  for (int turn = 0; turn < blocks; ++turn) {
    block_index.x = block.is_reversed ? blocks - 1 - turn : turn;
    run_block();
  }
}

}  // namespace gradmark::host
