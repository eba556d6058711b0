"""All that decides a training run's result, and the papers' settings."""

from dataclasses import dataclass, field
from typing import Any, Literal

Supervision = Literal["masks", "scribbles", "points"]


@dataclass(frozen=True)
class Recipe:
    datasets: list[str]
    validation: list[str] = field(default_factory=list)
    steps: int = 500
    batch_size: int = 8  # over all processes
    learning_rate: float = 3e-4
    composites: float = 0.4
    validate_every: int = 500
    seed: int = 0
    model: str = "mirror_stream"
    fresh: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    epochs: int = 0  # in place of steps
    backbone_rate: float = 0.025
    weight_decay: float = 0.05
    decoupled_decay: bool = True  # AdamW, not Adam
    warm_up_share: float = 0.04
    mining: bool = True
    mirror_share: float = 0.5  # of the labelled frames drawn, when mining
    supervision: Supervision = "masks"
    depth_model: str = ""
    teacher: str = ""
    unlabelled: list[str] = field(default_factory=list)  # folders of pictures for the teacher to label
    unlabelled_share: float = 0.11  # of all frames drawn, when mining


_AS_PUBLISHED = {"fresh": True, "composites": 0.0, "mining": False}
PRESETS: dict[str, dict[str, Any]] = {
    "mirror_sam": _AS_PUBLISHED
    | {
        "model": "mirror_sam",
        "epochs": 200,
        "batch_size": 16,
        "learning_rate": 1e-3,
        "weight_decay": 1e-3,
        "warm_up_share": 0.005,
    },
    "vmd_net": _AS_PUBLISHED
    | {
        "model": "vmd_net",
        "epochs": 15,
        "batch_size": 8,
        "learning_rate": 1e-4,
        "backbone_rate": 1.0,
        "weight_decay": 5e-4,
        "decoupled_decay": False,
        "warm_up_share": 3 / 15,
    },
}
