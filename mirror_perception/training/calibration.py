"""Chooses int8 weights and activation ranges for a model's large linear layers."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from mirror_perception.models.streaming import StreamingModel

# Seven bits: without VNNI, x86 sums pairs of u8 * s8 products in 16 bits, which eight would overflow.
WEIGHT_LIMIT = 63
RANGE_MARGIN = 1.05
DAMPING = 0.02
BLOCK = 128


@dataclass(frozen=True)
class Quantised:
    int8: Tensor  # out, in
    scale: Tensor  # out, 1
    step: Tensor  # in
    low: Tensor  # in

    @property
    def weight(self) -> Tensor:
        return self.int8 * self.scale / self.step


@dataclass
class InputStatistics:
    low: Tensor
    high: Tensor
    second_moment: Tensor


@torch.no_grad()
def calibrate(model: StreamingModel, frames: Iterable[Tensor]) -> dict[str, Quantised]:
    layers = model.int8_layers()
    seen: dict[str, InputStatistics] = {}

    def record(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        rows = inputs[0].flatten(0, -2)
        low, high = rows.aminmax(dim=0)
        stats = seen.setdefault(name, InputStatistics(low, high, torch.zeros(len(low), len(low))))
        stats.low, stats.high = stats.low.minimum(low), stats.high.maximum(high)
        stats.second_moment += rows.T @ rows

    hooks = [layer.register_forward_pre_hook(partial(record, name)) for name, layer in layers.items()]
    for frame in frames if layers else ():
        model(frame[None], model.empty_memory(frame[None]))
    for hook in hooks:
        hook.remove()
    return {f"{name}.weight": quantise(layer.weight, seen[name]) for name, layer in layers.items()}


def quantise(weight: Tensor, inputs: InputStatistics) -> Quantised:
    span = (RANGE_MARGIN * (inputs.high - inputs.low)).clamp(min=1e-4)
    # As in SmoothQuant, the weights take over half of the spread between input channels.
    step = (span / weight.abs().amax(dim=0).clamp(min=1e-6)).sqrt()
    step = torch.maximum(span, step * (span / step).quantile(0.9)) / 255
    low = ((inputs.low + inputs.high) / 2 - 127.5 * step).round(decimals=4)
    smoothed = weight * step
    scale = smoothed.abs().amax(dim=1, keepdim=True).clamp(min=1e-12) / WEIGHT_LIMIT
    int8 = _round_with_feedback(smoothed / scale, inputs.second_moment / step / step[:, None])
    return Quantised(int8.to(torch.int8), scale, step, low)


def _round_with_feedback(weight: Tensor, second_moment: Tensor) -> Tensor:
    """Round column by column and let the later columns absorb each error (GPTQ, Frantar et al.)."""
    damped = second_moment.double() + DAMPING * second_moment.diag().mean() * torch.eye(len(second_moment))
    factor = torch.linalg.cholesky(torch.linalg.inv(damped), upper=True).float()
    factor = factor / factor.diag()[:, None]
    columns = weight.T.contiguous()
    for start in range(0, len(columns), BLOCK):
        block, errors = columns[start : start + BLOCK], []
        for offset, column in enumerate(block):
            index = start + offset
            errors.append(column - column.round().clamp(-WEIGHT_LIMIT, WEIGHT_LIMIT))
            block[offset:] -= factor[index, index : start + BLOCK, None] * errors[-1]
        columns[start + BLOCK :] -= factor[start : start + BLOCK, start + BLOCK :].T @ torch.stack(errors)
    return columns.T.round().contiguous()
