"""ResNet and ResNeXt at stride 16, named as timm stores them, and DeepLabV3's ASPP."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mirror_perception.models.layers import conv_block

ASPP_RATES = (12, 24, 36)


class Shape(NamedTuple):
    pretrained: str
    blocks: tuple[int, ...]
    groups: int
    width: int  # inside the first stage's blocks


BACKBONES = {
    "resnext101": Shape("timm/resnext101_32x4d.gluon_in1k", (3, 4, 23, 3), 32, 128),
    "resnext50": Shape("timm/resnext50_32x4d.a1h_in1k", (3, 4, 6, 3), 32, 128),
    "resnet101": Shape("timm/resnet101.a1h_in1k", (3, 4, 23, 3), 1, 64),
    "resnet50": Shape("timm/resnet50.a1_in1k", (3, 4, 6, 3), 1, 64),
}
LOW_CHANNELS, HIGH_CHANNELS = 256, 2048


class Bottleneck(nn.Module):
    def __init__(
        self, inputs: int, width: int, outputs: int, groups: int, stride: int, dilation: int
    ) -> None:
        super().__init__()
        self.conv1, self.bn1, _ = conv_block(inputs, width, 1).children()
        self.conv2, self.bn2, _ = conv_block(width, width, 3, stride, dilation, groups).children()
        self.conv3, self.bn3, _ = conv_block(width, outputs, 1).children()
        self.downsample = nn.Identity() if inputs == outputs else conv_block(inputs, outputs, 1, stride)[:2]

    def forward(self, maps: Tensor) -> Tensor:
        narrow = F.relu(self.bn2(self.conv2(F.relu(self.bn1(self.conv1(maps))))))
        return F.relu(self.bn3(self.conv3(narrow)) + self.downsample(maps))


class ResNet(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.conv1, self.bn1, _ = conv_block(3, 64, 7, 2).children()
        inputs, stages = 64, []
        for stage, (count, stride) in enumerate(zip(shape.blocks, (1, 2, 2, 1), strict=True)):
            sizes = shape.width << stage, LOW_CHANNELS << stage, shape.groups
            # The last stage dilates in place of its stride.
            rest = (Bottleneck(sizes[1], *sizes, 1, 2 if stage == 3 else 1) for _ in range(count - 1))
            stages.append(nn.Sequential(Bottleneck(inputs, *sizes, stride, 1), *rest))
            inputs = sizes[1]
        self.layer1, self.layer2, self.layer3, self.layer4 = stages

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """The features at strides 4 and 16."""
        low = self.layer1(F.max_pool2d(F.relu(self.bn1(self.conv1(image))), 3, 2, 1))
        return low, self.layer4(self.layer3(self.layer2(low)))

    def train(self, mode: bool = True) -> "ResNet":
        """A frozen backbone keeps its published statistics too."""
        return super().train(mode and next(self.parameters()).requires_grad)


class Aspp(nn.Module):
    def __init__(self, inputs: int, channels: int) -> None:
        super().__init__()
        dilated = (conv_block(inputs, channels, dilation=rate) for rate in ASPP_RATES)
        self.branches = nn.ModuleList([conv_block(inputs, channels, 1), *dilated])
        self.whole_image = nn.Conv2d(inputs, channels, 1)
        self.merge = conv_block((len(self.branches) + 1) * channels, channels, 1)

    def forward(self, maps: Tensor) -> Tensor:
        scales = [branch(maps) for branch in self.branches]
        whole = F.relu(self.whole_image(maps.mean((2, 3), keepdim=True))).expand_as(scales[0])
        return self.merge(torch.cat([*scales, whole], dim=1))
