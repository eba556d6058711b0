"""The processes that `torchrun` starts, or the one that trains alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed, nn

PATIENCE = timedelta(hours=6)  # the rest wait while the first validates


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0
    count: int = 1

    def wait(self) -> None:
        if self.count > 1:
            distributed.barrier()

    def average_gradients(self, model: nn.Module) -> None:
        """In one message. Cheap next to a step, and it needs no wrapper round the model."""
        if self.count == 1:
            return
        trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
        flat = torch.cat([(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in trained])
        distributed.all_reduce(flat)
        for parameter, mean in zip(
            trained, (flat / self.count).split([p.numel() for p in trained]), strict=True
        ):
            parameter.grad = mean.view_as(parameter)


@contextmanager
def joined() -> Iterator[Processes]:
    on_gpu = torch.cuda.is_available()
    device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if on_gpu else "cpu")
    if on_gpu:
        torch.cuda.set_device(device)
    if not distributed.is_available() or not distributed.is_torchelastic_launched():
        yield Processes(device)
        return
    distributed.init_process_group("nccl" if on_gpu else "gloo", timeout=PATIENCE)
    try:
        yield Processes(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
