import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from mirror_perception.cli.common import BackendOption, JsonOption, ModelOption, print_figures, progress
from mirror_perception.files import require_empty
from mirror_perception.geometry.camera import Camera
from mirror_perception.pipeline import load_detector
from mirror_perception.settings import parse_settings

FIELD_OF_VIEW_DEG = 70


def simulate(
    out: Annotated[Path, typer.Option(help="The folder to write.")],
    rooms: Annotated[int, typer.Option(min=1)] = 10,
    seed: Annotated[int, typer.Option(min=0, help="The first room's; the rest count up.")] = 0,
    samples: Annotated[int, typer.Option(min=1, help="Light paths a pixel.")] = 4,
    kind: Annotated[
        Literal["flat", "gym", "corridor", "lift"], typer.Option(help="For a data set.")
    ] = "flat",
    frames: Annotated[int, typer.Option(min=1, help="For a data set: a room.")] = 2,
    width: Annotated[int, typer.Option(min=16, max=1920, help="For a data set.")] = 288,
    closed_loop: Annotated[
        Path | None,
        typer.Option(
            metavar="COSTMAP_YAML", help="Drive a robot on this costmap, through rooms of every kind."
        ),
    ] = None,
    bags: Annotated[bool, typer.Option(help="Record each closed-loop drive, with true masks.")] = False,
    frame_s: Annotated[
        float | None,
        typer.Option(
            min=0.001, help="Seconds that a closed-loop frame takes; by default, as long as it does here."
        ),
    ] = None,
    model: ModelOption = None,
    backend: BackendOption = None,
    as_json: JsonOption = False,
) -> None:
    """Render random rooms as a data set with true masks and depth, or drive a robot in them."""
    from mirror_perception.simulation.dataset import write_clip
    from mirror_perception.simulation.drives import approach

    require_empty(out)
    seeds = progress(range(seed, seed + rooms), "simulating")
    if closed_loop is None:
        camera = Camera.from_field_of_view(width, width * 3 // 4, FIELD_OF_VIEW_DEG)
        for room in seeds:
            write_clip(out / f"room_{room:05}", approach(room, camera, frames, samples, kind))
        print(out)
        return

    from mirror_perception.simulation.closed_loop.costmap import mirror_sources
    from mirror_perception.simulation.closed_loop.episode import Rig
    from mirror_perception.simulation.closed_loop.trial import summarise, try_room

    sources = mirror_sources(closed_loop)
    rig = Rig(load_detector(parse_settings(model=model, backend=backend)), sources, samples, frame_s)
    out.mkdir(parents=True, exist_ok=True)
    results = []
    with (out / "rooms.jsonl").open("w") as log:
        for room in seeds:
            results.append(try_room(rig, room, out, bags))
            print(json.dumps(results[-1]), file=log, flush=True)
    print_figures(summarise(results), as_json)
