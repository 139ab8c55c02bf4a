"""torch.distributed.checkpoint on a sharded state of 14 bytes a parameter. Prints bytes/s, written and read cold."""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from free_memory import wake_free_memory
from torch import distributed, multiprocessing
from torch.distributed.checkpoint.filesystem import FileSystemReader, FileSystemWriter
from torch.distributed.checkpoint.state_dict_loader import load
from torch.distributed.checkpoint.state_dict_saver import save

# Few and large tensors suit it best.
TENSORS = 32
KINDS = {"weights": torch.bfloat16, "master": torch.float32, "first": torch.float32, "second": torch.float32}


def timed(work: Callable[[], object]) -> float:
    distributed.barrier()
    start = time.perf_counter()
    work()
    distributed.barrier()
    return time.perf_counter() - start


def run(rank: int, args: argparse.Namespace, meeting: str) -> None:
    torch.set_num_threads(1)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    distributed.init_process_group("gloo", f"file://{meeting}/store", rank=rank, world_size=args.ranks)
    each = args.parameters // args.ranks // TENSORS
    state = {f"{kind}.{rank}.{i}": torch.rand(each).to(form) for kind, form in KINDS.items() for i in range(TENSORS)}
    size = args.ranks * sum(tensor.nbytes for tensor in state.values())
    if rank == 0:
        wake_free_memory()
    writing = timed(lambda: save(state, storage_writer=FileSystemWriter(args.folder, sync_files=True)))
    for path in args.folder.iterdir():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    reading = timed(lambda: load(state, storage_reader=FileSystemReader(args.folder)))
    if rank == 0:
        print(json.dumps({"write": size / writing, "read": size / reading}))
    distributed.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parameters", type=int, required=True)
    parser.add_argument("--ranks", type=int, required=True)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as meeting:
        multiprocessing.spawn(run, (args, meeting), args.ranks)


if __name__ == "__main__":
    main()
