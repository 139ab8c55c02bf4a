"""A VM may hand idle memory back to its host, and whoever next fills the page cache then waits for the host."""

import mmap


def wake_free_memory(size: int = 2 << 30) -> None:
    """So that every contender starts with the same ready memory, whichever ran before it."""
    with mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_HUGEPAGE)
        memory[:: mmap.PAGESIZE] = bytes(size // mmap.PAGESIZE)


if __name__ == "__main__":
    wake_free_memory()
