import os
from typing import Annotated, Any

import typer

from mirror_perception.cli.common import BackendOption, JsonOption, ModelOption, print_figures
from mirror_perception.pipeline import load_detector
from mirror_perception.relay.topics import OUTPUTS
from mirror_perception.settings import Settings, parse_settings

SIZES = ((640, 480), (1280, 720), (1920, 1080))


def bench(
    model: ModelOption = None,
    backend: BackendOption = None,
    repeats: Annotated[int, typer.Option(min=1)] = 100,
    baseline: Annotated[bool, typer.Option(help="Also time a ResNet-101 and VMD-Net; needs PyTorch.")] = True,
    commands: Annotated[bool, typer.Option(help="Also time `segment` and `replay`.")] = True,
    live_seconds: Annotated[
        float, typer.Option(min=0, help="Also time the node for so long; needs ROS.")
    ] = 0,
    as_json: JsonOption = False,
) -> None:
    """Time the model and the geometry on this machine, in milliseconds."""
    from mirror_perception.benchmark import commands as command_line
    from mirror_perception.benchmark import offline
    from mirror_perception.benchmark.measures import resident_mb
    from mirror_perception.benchmark.workload import workload

    settings = parse_settings(model=model, backend=backend, threads=0)
    detector = load_detector(settings)
    scenes = {f"{width}x{height}": workload(width, height) for width, height in SIZES}
    flags = ["--model", settings.model, "--backend", settings.backend]
    figures: dict[str, Any] = {"backend": detector.engine.description}
    for size, scene in scenes.items():
        figures |= {
            f"{stage}_{size}": times for stage, times in offline.stages(detector, scene, repeats).items()
        }
        if commands:
            figures[f"segment_{size}"] = command_line.segment(scene, flags, repeats)
            figures[f"replay_{size}"] = command_line.replay(scene, flags, repeats, everything=False)
    if commands:
        figures["replay_everything_640x480"] = command_line.replay(
            scenes["640x480"], flags, repeats, everything=True
        )
    for mirrors in (10, 100):
        figures |= offline.corrections(scenes["1280x720"], mirrors, repeats)
    figures["peak_resident_mb"] = resident_mb(os.getpid())
    if live_seconds:
        figures |= _live(settings, scenes, live_seconds)
    if baseline:
        figures |= offline.baselines(max(1, repeats // 10))
        figures["times_baseline_rate"] = figures["baseline"]["p50"] / figures["mask_640x480"]["p50"]
    print_figures(figures, as_json)


def _live(settings: Settings, scenes: dict[str, Any], seconds: float) -> dict[str, Any]:
    from mirror_perception.benchmark import live

    chosen = ["-p", f"model:={settings.model}", "-p", f"backend:={settings.backend}"]
    lifted, masks = [*chosen, "-p", "max_rate_hz:=0", "-p", "threads:=0"], ["mirror_mask"]
    return {
        "live_defaults": live.run(scenes["640x480"], chosen, masks, seconds),
        "live_unlimited": live.run(scenes["640x480"], lifted, masks, seconds),
        **{
            f"live_unlimited_{size}": live.run(scenes[size], lifted, masks, seconds)
            for size in list(scenes)[1:]
        },
        "live_navigation": live.run(scenes["640x480"], chosen, live.NAVIGATION, seconds),
        "live_everything_720p": live.run(scenes["1280x720"], lifted, OUTPUTS, seconds),
    }
