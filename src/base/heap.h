#pragma once

#include <malloc.h>

namespace gradmark {

// glibc hands freed memory back to the system early, until it has seen large blocks come and go. Work that takes and
// frees a few megabytes again and again would spend a fifth of its time on page faults. These are the limits at which
// glibc itself ends up.
inline void keep_freed_memory() {
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

}  // namespace gradmark
