"""Reads shards as PyTorch's users do: from S3 with its connector, or decoded by the webdataset package."""

import argparse
import io
import json
import math
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
import webdataset
from PIL import Image
from s3torchconnector import S3ClientConfig, S3MapDataset

SIDE = 224
MEAN = 255 * torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
SCALE = 1 / (255 * torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))


def megabytes_per_second(args: argparse.Namespace) -> float:
    objects = S3MapDataset.from_prefix(
        f"{args.data}/train-",
        region=os.environ["AWS_REGION"],
        endpoint=os.environ["AWS_ENDPOINT_URL"],
        s3client_config=S3ClientConfig(force_path_style=True),
    )
    # This lists them, and so connects, before the clock starts.
    count = len(objects)
    start = time.perf_counter()
    with ThreadPoolExecutor(args.workers) as pool:
        total = sum(pool.map(lambda index: len(objects[index].read()), range(count)))
    return total / (time.perf_counter() - start) / 1e6


def random_box(width: int, height: int) -> tuple[int, int, int, int]:
    """As torchvision's RandomResizedCrop chooses it."""
    for _ in range(10):
        area, ratio = width * height * random.uniform(0.08, 1), math.exp(random.uniform(-1, 1) * math.log(4 / 3))
        across, down = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if 0 < across <= width and 0 < down <= height:
            left, top = random.randint(0, width - across), random.randint(0, height - down)
            return left, top, left + across, top + down
    return 0, 0, width, height


def prepare(sample: dict[str, Any]) -> tuple[torch.Tensor, int]:
    stored = Image.open(io.BytesIO(sample["jpg"]))
    rgb = stored if stored.mode == "RGB" else stored.convert("RGB")
    image = rgb.resize((SIDE, SIDE), Image.Resampling.BILINEAR, random_box(*rgb.size))
    if random.random() < 0.5:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    pixels = torch.from_numpy(np.array(image)).permute(2, 0, 1).contiguous()
    return pixels.float().sub_(MEAN).mul_(SCALE), int(sample["cls"])


def images_per_second(args: argparse.Namespace) -> float:
    shards = sorted(map(str, Path(args.data).glob("train-*.tar")))
    samples = webdataset.WebDataset(shards, shardshuffle=len(shards)).repeat().shuffle(256).map(prepare)
    batches = iter(torch.utils.data.DataLoader(samples, batch_size=args.batch, num_workers=args.workers))
    for _ in islice(batches, args.warmup):
        pass
    start = time.perf_counter()
    count = sum(len(labels) for _, labels in islice(batches, args.steps))
    return count / (time.perf_counter() - start)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["s3", "webdataset"])
    parser.add_argument("data")
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--warmup", type=int, default=10)
    parser.add_argument("--steps", type=int, default=80)
    given = parser.parse_args()
    print(json.dumps({"rate": (megabytes_per_second if given.mode == "s3" else images_per_second)(given)}))
