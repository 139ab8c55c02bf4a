"""gradmark's models in PyTorch, with its optimisers and its constants."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy


@dataclass
class Task:
    model: nn.Module
    # Takes the parameters.
    optimizer: Callable[..., torch.optim.Optimizer]
    # The labels are fresh each time: a model that has learnt its one batch has gradients unlike a real one's.
    batch: Callable[[], tuple[Tensor, ...]]
    # Takes a batch.
    loss: Callable[..., Tensor]
    # How many of the model's unit a batch holds.
    samples: int


def conv_bn(inputs: int, outputs: int, kernel: int, stride: int = 1, gain: float = 1) -> list[nn.Module]:
    norm = nn.BatchNorm2d(outputs)
    nn.init.constant_(norm.weight, gain)
    return [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), norm]


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *conv_bn(inputs, width, 1),
            nn.ReLU(True),
            *conv_bn(width, width, 3, stride),
            nn.ReLU(True),
            *conv_bn(width, width * 4, 1, gain=0.1),
        )
        projects = stride != 1 or inputs != width * 4
        self.shortcut = nn.Sequential(*conv_bn(inputs, width * 4, 1, stride)) if projects else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        y = self.body(x)
        y += self.shortcut(x)
        return y.relu_()


def resnet(name: str) -> nn.Module:
    layers: list[nn.Module] = [*conv_bn(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)]
    channels = 64
    for stage, blocks in enumerate({"resnet50": (3, 4, 6, 3), "resnet152": (3, 8, 36, 3)}[name]):
        for block in range(blocks):
            layers.append(Bottleneck(channels, 64 << stage, 2 if stage and not block else 1))
            channels = 256 << stage
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000))


def vgg16() -> nn.Module:
    layers: list[nn.Module] = []
    channels = 3
    for width, depth in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        for _ in range(depth):
            conv = nn.Conv2d(channels, width, 3, padding=1)
            nn.init.kaiming_uniform_(conv.weight)
            layers += [conv, nn.ReLU(True)]
            channels = width
        layers.append(nn.MaxPool2d(2))
    dense = [layer for inputs in (512 * 49, 4096) for layer in (nn.Linear(inputs, 4096), nn.ReLU(True), nn.Dropout())]
    return nn.Sequential(*layers, nn.Flatten(), *dense, nn.Linear(4096, 1000))


def classifier(model: nn.Module, optimizer: Callable[..., torch.optim.Optimizer], images: Tensor, classes: int) -> Task:
    def loss(inputs: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(model(inputs), labels)

    return Task(model, optimizer, lambda: (images, torch.randint(classes, (len(images),))), loss, len(images))


def imagenet(name: str, batch: int, layout: torch.memory_format) -> Task:
    model, rate = (vgg16(), 0.001) if name == "vgg16" else (resnet(name), 0.01)
    optimizer = partial(torch.optim.SGD, lr=rate, momentum=0.9, weight_decay=1e-4)
    images = torch.randn(batch, 3, 224, 224).contiguous(memory_format=layout)
    return classifier(model.to(memory_format=layout), optimizer, images, 1000)


def mlp(batch: int, _: int) -> Task:
    hidden = [layer for inputs in (784, 512) for layer in (nn.Linear(inputs, 512), nn.ReLU(True), nn.Dropout(0.2))]
    optimizer = partial(torch.optim.RMSprop, lr=1e-3, alpha=0.9)
    return classifier(nn.Sequential(*hidden, nn.Linear(512, 10)), optimizer, torch.rand(batch, 784), 10)


def bert(batch: int, length: int) -> Task:
    from transformers import BertConfig, BertForQuestionAnswering

    model = BertForQuestionAnswering(BertConfig())

    def draw() -> tuple[Tensor, ...]:
        text = [torch.randint(choices, (batch, length)) for choices in (30522, 2)]
        return (*text, torch.randint(length, (batch,)), torch.randint(length, (batch,)))

    def loss(tokens: Tensor, segments: Tensor, start: Tensor, end: Tensor) -> Tensor:
        return model(tokens, token_type_ids=segments, start_positions=start, end_positions=end).loss

    return Task(model, partial(torch.optim.AdamW, lr=3e-5), draw, loss, batch)


def language_model(model: nn.Module, vocabulary: int, batch: int, length: int) -> Task:
    def draw() -> tuple[Tensor, ...]:
        return tuple(torch.randint(vocabulary, (2, batch, length)))

    def loss(tokens: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(model(tokens, use_cache=False).logits.flatten(0, 1), labels.flatten())

    return Task(model, partial(torch.optim.AdamW, lr=3e-5), draw, loss, batch * length)


def gpt2(batch: int, length: int) -> Task:
    from transformers import GPT2Config, GPT2LMHeadModel

    return language_model(GPT2LMHeadModel(GPT2Config(activation_function="gelu_pytorch_tanh")), 50257, batch, length)


def llama(batch: int, length: int) -> Task:
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        tie_word_embeddings=True,
    )
    return language_model(LlamaForCausalLM(config), config.vocab_size, batch, length)


def bilstm(batch: int, length: int) -> Task:
    table, lstm = nn.Embedding(20000, 128), nn.LSTM(128, 64, batch_first=True, bidirectional=True)
    head = nn.Sequential(nn.Dropout(), nn.Linear(128, 1))

    def draw() -> tuple[Tensor, ...]:
        return torch.randint(20000, (batch, length)), torch.randint(2, (batch, 1)).float()

    def loss(tokens: Tensor, labels: Tensor) -> Tensor:
        _, (last, _) = lstm(table(tokens))
        return binary_cross_entropy_with_logits(head(last.transpose(0, 1).flatten(1)), labels)

    return Task(nn.ModuleList([table, lstm, head]), torch.optim.Adam, draw, loss, batch)


def task(name: str, batch: int, length: int, layout: torch.memory_format) -> Task:
    if name in ("resnet50", "resnet152", "vgg16"):
        return imagenet(name, batch, layout)
    others = {"bert-base": bert, "gpt2": gpt2, "llama-135m": llama, "imdb-bilstm": bilstm, "mnist-mlp": mlp}
    return others[name](batch, length)
