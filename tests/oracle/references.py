"""The reference of each model beyond the ResNets: torchvision, timm, torchaudio or transformers where they have it."""

import runpy
from collections import OrderedDict
from importlib.metadata import distribution

import timm
import torch
import torchvision
import transformers
from torch import nn

TINY_LLAMA = {
    "model_type": "llama",
    "vocab_size": 211,
    "hidden_size": 48,
    "intermediate_size": 80,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "initializer_range": 0.3,
    "rope_theta": 500.0,
    "rope_scaling": {
        "rope_type": "llama3",
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 64,
    },
}


def named(**layers):
    return nn.Sequential(OrderedDict(layers))


def chain(features, inputs, widths):
    """A convolution is (in, out, kernel, stride, padding), and a pool is its kernel. A width of 0 is dropout."""
    first = [
        part for f in features for part in ([nn.MaxPool2d(f, 2)] if isinstance(f, int) else [nn.Conv2d(*f), nn.ReLU()])
    ]
    last = []
    for width in widths:
        last += [nn.Linear(inputs, width), nn.ReLU()] if width else [nn.Dropout()]
        inputs = width or inputs
    return named(
        features=nn.Sequential(*first), flat=nn.Flatten(), classifier=nn.Sequential(*last, nn.Linear(inputs, 1000))
    )


def papers_googlenet():
    model = torchvision.models.googlenet(aux_logits=False, init_weights=False)
    for name, unit in list(model.named_modules()):
        if hasattr(unit, "bn"):
            old = unit.conv
            kernel = 5 if name.endswith("branch3.1") else old.kernel_size[0]
            model.set_submodule(name, nn.Conv2d(old.in_channels, old.out_channels, kernel, old.stride, kernel // 2))
            model.get_submodule(name).register_forward_hook(lambda _, __, y: y.relu())
    model.maxpool4.kernel_size = 3
    return model


def cifar10_cnn():
    layers = [
        nn.Conv2d(3, 32, 3, padding=1),
        nn.Conv2d(32, 32, 3),
        nn.Conv2d(32, 64, 3, padding=1),
        nn.Conv2d(64, 64, 3),
    ]
    for index, layer in enumerate(layers):
        layer.register_forward_hook(lambda _, __, y, index=index: nn.functional.max_pool2d(y.relu(), 1 + index % 2))
    return named(
        conv=nn.Sequential(*layers), flat=nn.Flatten(), fc1=nn.Linear(2304, 512), a=nn.ReLU(), fc2=nn.Linear(512, 10)
    )


class TextClassifier(nn.Module):
    """Keras's, whose LSTM has one bias. The LSTM is unrolled, so that PyTorch counts its FLOPs."""

    def __init__(self, vocabulary, width, outputs, hidden=0, directions=1):
        super().__init__()
        self.vocabulary, self.ends = vocabulary, ["_l0", "_l0_reverse"][: directions if hidden else 0]
        self.embedding = width and nn.Embedding(vocabulary, width)
        self.lstm = hidden and nn.LSTM(width or vocabulary, hidden, bidirectional=directions == 2)
        for end in self.ends:
            getattr(self.lstm, "bias_hh" + end).requires_grad_(False).zero_()
        self.fc = nn.Linear(hidden * directions or width, outputs)

    def forward(self, tokens):
        x = self.embedding(tokens) if self.embedding else torch.eye(self.vocabulary)[tokens]
        last = [unrolled(x.flip(1) if "reverse" in end else x, self.lstm, end)[-1] for end in self.ends]
        return self.fc(torch.cat(last, 1) if last else x.mean(1))


def unrolled(x, lstm, end):
    into, again, bias, other = (getattr(lstm, name + end) for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh"))
    state = cell = torch.zeros(len(x), lstm.hidden_size)
    states = []
    for position in x.unbind(1):
        i, f, g, o = (position @ into.T + state @ again.T + bias + other).chunk(4, 1)
        cell = f.sigmoid() * cell + i.sigmoid() * g.tanh()
        states.append(state := o.sigmoid() * cell.tanh())
    return states


class NeuralMatrixFactorization(nn.Module):
    def __init__(self):
        super().__init__()
        for kind, width in (("mf", 64), ("mlp", 128)):
            self.add_module(f"{kind}_user_embed", nn.Embedding(138493, width))
            self.add_module(f"{kind}_item_embed", nn.Embedding(26744, width))
        self.mlp = nn.ModuleList([nn.Linear(256, 256), nn.Linear(256, 128), nn.Linear(128, 64)])
        self.final = nn.Linear(128, 1)

    def forward(self, users, items):
        x = torch.cat([self.mlp_user_embed(users), self.mlp_item_embed(items)], 1)
        for layer in self.mlp:
            x = layer(x).relu()
        return self.final(torch.cat([self.mf_user_embed(users) * self.mf_item_embed(items), x], 1))


def tacotron2():
    file = distribution("torchaudio").locate_file("torchaudio/models/tacotron2.py")
    return runpy.run_path(str(file))["Tacotron2"](decoder_early_stopping=False)


def llama(**config):
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(**config, attn_implementation="eager"))


def llama_shaped(*sizes, tied):
    keys = (
        "vocab_size",
        "hidden_size",
        "intermediate_size",
        "num_hidden_layers",
        "num_attention_heads",
        "num_key_value_heads",
    )
    return llama(**dict(zip(keys, sizes, strict=True)), tie_word_embeddings=tied)


def bert(**config):
    return transformers.BertForQuestionAnswering(transformers.BertConfig(**config, attn_implementation="eager"))


IMAGE_MODELS = {
    **{name: getattr(torchvision.models, name) for name in ("alexnet", "vgg11", "vgg16", "vgg19")},
    "googlenet": lambda: torchvision.models.googlenet(aux_logits=False, init_weights=False),
    "inception3": lambda: torchvision.models.inception_v3(aux_logits=False, init_weights=False),
    "mobilenet-v2": torchvision.models.mobilenet_v2,
    "inception4": lambda: timm.create_model("inception_v4"),
    "resnext101-32x4d": lambda: timm.create_model("resnext101_32x4d"),
    "se-resnext101-32x4d": lambda: timm.create_model("seresnext101_32x4d"),
    # From tf_cnn_benchmarks' models/.
    "googlenet-tf": papers_googlenet,
    "alexnet-tf": lambda: chain(
        [(3, 64, 11, 4), 3, (64, 192, 5, 1, 2), 3, (192, 384, 3, 1, 1), (384, 384, 3, 1, 1), (384, 256, 3, 1, 1), 3],
        9216,
        [0, 4096, 0, 4096],
    ),
    "overfeat": lambda: chain(
        [(3, 96, 11, 4), 2, (96, 256, 5), 2, (256, 512, 3, 1, 1), (512, 1024, 3, 1, 1), (1024, 1024, 3, 1, 1), 2],
        36864,
        [3072, 0, 4096, 0],
    ),
    "lenet": lambda: chain([(3, 32, 5, 1, 2), 2, (32, 64, 5, 1, 2), 2], 3136, [512]),
    "trivial": lambda: chain([], 3 * 227 * 227, [1, 4096]),
    # From the Keras examples.
    "mnist-mlp": lambda: named(
        flat=nn.Flatten(),
        fc1=nn.Linear(784, 512),
        a=nn.ReLU(),
        fc2=nn.Linear(512, 512),
        b=nn.ReLU(),
        fc3=nn.Linear(512, 10),
    ),
    "mnist-cnn": lambda: named(
        conv1=nn.Conv2d(1, 32, 3),
        a=nn.ReLU(),
        conv2=nn.Conv2d(32, 64, 3),
        b=nn.ReLU(),
        pool=nn.MaxPool2d(2),
        flat=nn.Flatten(),
        fc1=nn.Linear(9216, 128),
        c=nn.ReLU(),
        fc2=nn.Linear(128, 10),
    ),
    "cifar10-cnn": cifar10_cnn,
}

TEXT_MODELS = {
    "imdb-bilstm": lambda: TextClassifier(20000, 128, 1, 64, 2),
    "imdb-fasttext": lambda: TextClassifier(1200000, 50, 1),
    "char-lstm": lambda: TextClassifier(57, 0, 57, 128),
}

REFERENCES = {
    **IMAGE_MODELS,
    **TEXT_MODELS,
    "ncf": NeuralMatrixFactorization,
    "tacotron2": tacotron2,
    "bert-base": bert,
    "bert-large": lambda: bert(hidden_size=1024, intermediate_size=4096, num_hidden_layers=24, num_attention_heads=16),
    "vit-b16": lambda: transformers.ViTForImageClassification(
        transformers.ViTConfig(num_labels=1000, attn_implementation="eager")
    ),
    "gpt2": lambda: transformers.GPT2LMHeadModel(transformers.GPT2Config(attn_implementation="eager")),
    # From the config.json of SmolLM2-135M, Llama 3.2 1B, and Llama 3.1 8B and 70B.
    "llama-135m": lambda: llama_shaped(49152, 576, 1536, 30, 9, 3, tied=True),
    "llama-1b": lambda: llama_shaped(128256, 2048, 8192, 16, 32, 8, tied=True),
    "llama-8b": lambda: llama_shaped(128256, 4096, 14336, 32, 32, 8, tied=False),
    "llama-70b": lambda: llama_shaped(128256, 8192, 28672, 80, 64, 8, tied=False),
    "llama-405b": lambda: llama_shaped(128256, 16384, 53248, 126, 128, 8, tied=False),
}
