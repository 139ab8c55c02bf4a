#!/usr/bin/env python3
"""Trains BERT, GPT-2 or a small job in PyTorch eager, with gradmark's optimiser. Prints one JSON line."""

import argparse
import json
import time
from collections.abc import Callable

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

# The optimiser, the loss of a fresh batch, and how many of the model's unit that batch holds.
Job = tuple[torch.optim.Optimizer, Callable[[], torch.Tensor], int]


def bert(batch: int, length: int) -> Job:
    from transformers import BertConfig, BertForQuestionAnswering

    model = BertForQuestionAnswering(BertConfig())

    def loss() -> torch.Tensor:
        start, end = torch.randint(length, (2, batch))
        tokens, segments = torch.randint(30522, (batch, length)), torch.randint(2, (batch, length))
        return model(tokens, token_type_ids=segments, start_positions=start, end_positions=end).loss

    return torch.optim.AdamW(model.parameters(), 3e-5), loss, batch


def gpt2(batch: int, length: int) -> Job:
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config(activation_function="gelu_pytorch_tanh"))

    def loss() -> torch.Tensor:
        tokens, labels = torch.randint(50257, (2, batch, length))
        return cross_entropy(model(tokens, use_cache=False).logits.flatten(0, 1), labels.flatten())

    return torch.optim.AdamW(model.parameters(), 3e-5), loss, batch * length


def bilstm(batch: int, length: int) -> Job:
    table, lstm = nn.Embedding(20000, 128), nn.LSTM(128, 64, batch_first=True, bidirectional=True)
    head = nn.Sequential(nn.Dropout(), nn.Linear(128, 1))

    def loss() -> torch.Tensor:
        _, (last, _) = lstm(table(torch.randint(20000, (batch, length))))
        logits = head(last.transpose(0, 1).flatten(1))
        return binary_cross_entropy_with_logits(logits, torch.randint(2, (batch, 1)).float())

    return torch.optim.Adam(nn.ModuleList([table, lstm, head]).parameters()), loss, batch


def mlp(batch: int, _: int) -> Job:
    hidden = [layer for inputs in (784, 512) for layer in (nn.Linear(inputs, 512), nn.ReLU(True), nn.Dropout(0.2))]
    model, images = nn.Sequential(*hidden, nn.Linear(512, 10)), torch.rand(batch, 784)

    def loss() -> torch.Tensor:
        return cross_entropy(model(images), torch.randint(10, (batch,)))

    return torch.optim.RMSprop(model.parameters(), 1e-3, alpha=0.9), loss, batch


JOBS = {"bert-base": bert, "gpt2": gpt2, "imdb-bilstm": bilstm, "mnist-mlp": mlp}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=JOBS)
    for name in ("--batch", "--sequence-length", "--warmup", "--steps"):
        parser.add_argument(name, type=int, default=1)
    args = parser.parse_args()
    optimizer, loss, units = JOBS[args.model](args.batch, args.sequence_length)
    start = 0.0
    for step in range(args.warmup + args.steps):
        if step == args.warmup:
            start = time.perf_counter()
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
    print(json.dumps({"images_per_sec": units * args.steps / (time.perf_counter() - start)}))


if __name__ == "__main__":
    main()
