"""llama-135m on two one-core ranks under PyTorch's FSDP2 over Gloo. Prints the job's tokens a second."""

import argparse
import json
import os
import tempfile
import time

import torch
from torch import distributed, multiprocessing
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch_models import llama

RANKS = 2


def train(rank: int, args: argparse.Namespace, folder: str) -> None:
    os.sched_setaffinity(0, {sorted(os.sched_getaffinity(0))[rank]})
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=RANKS)
    mesh = init_device_mesh("cpu", (RANKS,))
    task = llama(args.batch, args.sequence_length)
    for layer in task.model.get_submodule("model.layers").children():
        fully_shard(layer, mesh=mesh)
    fully_shard(task.model, mesh=mesh)
    optimizer = task.optimizer(task.model.parameters(), fused=True)
    start = 0.0
    for step in range(args.warmup + args.steps):
        if step == args.warmup:
            distributed.barrier()
            start = time.perf_counter()
        optimizer.zero_grad()
        torch.autograd.backward(task.loss(*task.batch()))
        optimizer.step()
    if rank == 0:
        print(json.dumps({"rate": RANKS * task.samples * args.steps / (time.perf_counter() - start)}))
    distributed.destroy_process_group()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--sequence-length", type=int, default=256)
    parser.add_argument("--steps", type=int, default=2)
    parser.add_argument("--warmup", type=int, default=1)
    with tempfile.TemporaryDirectory() as store:
        multiprocessing.spawn(train, (parser.parse_args(), store), nprocs=RANKS)
