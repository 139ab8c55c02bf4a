"""The reference networks, in PyTorch."""

import torch
import torchvision
from torch import nn

MEAN = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
DEVIATION = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)


def normalized(images, dtype=torch.float32):
    return (images.permute(0, 3, 1, 2).to(dtype) / 255 - MEAN.to(dtype)) / DEVIATION.to(dtype)


def batches(steps, batch, side):
    """Blocky images, so that they still differ from each other after pooling."""
    generator = torch.Generator().manual_seed(1)

    def images():
        coarse = torch.randint(200, (batch, 4, 4, 3), generator=generator)
        fine = torch.randint(56, (batch, side, side, 3), generator=generator)
        return (coarse.repeat_interleave(side // 4, 1).repeat_interleave(side // 4, 2) + fine).to(torch.uint8)

    return [(images(), torch.randint(1000, (batch,), generator=generator)) for _ in range(steps)]


class PreActivation(nn.Module):
    """tf_cnn_benchmarks' v2 block, made from the parts of a v1 block."""

    def __init__(self, block):
        super().__init__()
        self.preact = nn.BatchNorm2d(block.conv1.in_channels)
        self.conv1, self.bn1, self.conv2, self.bn2, self.conv3 = (
            block.conv1,
            block.bn1,
            block.conv2,
            block.bn2,
            block.conv3,
        )
        self.downsample = block.downsample and block.downsample[:1]

    def forward(self, x):
        active = self.preact(x).relu()
        y = self.conv3(self.bn2(self.conv2(self.bn1(self.conv1(active)).relu())).relu())
        return y + (self.downsample(active) if self.downsample else x)


def reference(name, last_gain=0.1):
    """Fresh gradients are chaotic unless each block's last batch norm starts small."""
    torch.manual_seed(0)
    base, _, form = name.partition("-")
    model = getattr(torchvision.models, base)()
    for stage in (model.layer1, model.layer2, model.layer3, model.layer4):
        for index, block in enumerate(stage):
            if form:
                block.conv1.stride, block.conv2.stride = block.conv2.stride, (1, 1)
            if form == "v2":
                stage[index] = PreActivation(block)
            nn.init.constant_(getattr(stage[index], "bn3", block.bn2).weight, last_gain)
    if form == "v2":
        model.norm = nn.BatchNorm2d(2048)
        model.avgpool.register_forward_pre_hook(lambda _, inputs: model.norm(inputs[0]).relu())
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            nn.init.uniform_(module.bias, -0.1, 0.1)
            nn.init.uniform_(module.running_mean, -0.1, 0.1)
            nn.init.uniform_(module.running_var, 0.8, 1.2)
    return model
