"""Small pieces that the models share."""

import torch.nn.functional as F
from torch import Tensor, nn


def conv_block(
    inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1, groups: int = 1
) -> nn.Sequential:
    padding = dilation * (size - 1) // 2
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding, dilation, groups, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def resize_like(maps: Tensor, reference: Tensor) -> Tensor:
    return F.interpolate(maps, tuple(reference.shape[-2:]), mode="bilinear")
