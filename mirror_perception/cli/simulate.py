from pathlib import Path
from typing import Annotated, Literal

import typer

from mirror_perception.cli.common import progress
from mirror_perception.files import require_empty
from mirror_perception.geometry.camera import Camera

FIELD_OF_VIEW_DEG = 70


def simulate(
    out: Annotated[Path, typer.Option(help="The data set folder to write.")],
    rooms: Annotated[int, typer.Option(min=1)] = 10,
    kind: Literal["flat", "gym", "corridor", "lift"] = "flat",
    frames: Annotated[int, typer.Option(min=1, help="A room.")] = 2,
    seed: Annotated[int, typer.Option(min=0, help="The first room's; the rest count up.")] = 0,
    width: Annotated[int, typer.Option(min=16, max=1920)] = 288,
    samples: Annotated[int, typer.Option(min=1, help="Light paths a pixel.")] = 4,
) -> None:
    """Render drives through random rooms, with true masks and depth."""
    from mirror_perception.simulation.dataset import write_clip
    from mirror_perception.simulation.drives import approach

    require_empty(out)
    camera = Camera.from_field_of_view(width, width * 3 // 4, FIELD_OF_VIEW_DEG)
    for room in progress(range(seed, seed + rooms), "rendering"):
        write_clip(out / f"room_{room:05}", approach(room, camera, frames, samples, kind))
    print(out)
