"""ResNet-50 on two one-core ranks under PyTorch's DistributedDataParallel over Gloo. Prints the job's images/sec."""

import argparse
import json
import os
import tempfile
import time

import torch
from torch import distributed, multiprocessing, nn
from torch_models import resnet

RANKS = 2


def train(rank: int, args: argparse.Namespace, folder: str) -> None:
    os.sched_setaffinity(0, {sorted(os.sched_getaffinity(0))[rank]})
    torch.set_num_threads(1)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=RANKS)
    network = resnet("resnet50").to(memory_format=torch.channels_last)
    model = nn.parallel.DistributedDataParallel(network, gradient_as_bucket_view=True, broadcast_buffers=False)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9, weight_decay=1e-4)
    images = torch.randn(args.batch, 3, 224, 224).contiguous(memory_format=torch.channels_last)
    labels = torch.randint(1000, (args.batch,))
    # DDP rebuilds its buckets in the second step.
    warmup = max(2, args.warmup)
    start = 0.0
    for step in range(warmup + args.steps):
        if step == warmup:
            distributed.barrier()
            start = time.perf_counter()
        optimizer.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(model(images), labels))
        optimizer.step()
    if rank == 0:
        print(json.dumps({"rate": RANKS * args.batch * args.steps / (time.perf_counter() - start)}))
    distributed.destroy_process_group()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--warmup", type=int, default=2)
    with tempfile.TemporaryDirectory() as store:
        multiprocessing.spawn(train, (parser.parse_args(), store), nprocs=RANKS)
