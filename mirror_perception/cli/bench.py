from typing import Annotated, Any

import typer

from mirror_perception.cli.common import BackendOption, JsonOption, ModelOption, print_figures
from mirror_perception.pipeline import load_detector
from mirror_perception.settings import parse_settings


def bench(
    model: ModelOption = None,
    backend: BackendOption = None,
    repeats: Annotated[int, typer.Option(min=1)] = 100,
    baseline: Annotated[bool, typer.Option(help="Also time a ResNet-101; needs PyTorch.")] = True,
    live_seconds: Annotated[
        float, typer.Option(min=0, help="Also time the node for so long; needs ROS.")
    ] = 0,
    as_json: JsonOption = False,
) -> None:
    """Time the model and the geometry on this machine, in milliseconds."""
    from mirror_perception.benchmark import offline
    from mirror_perception.benchmark.workload import workload

    settings = parse_settings(model=model, backend=backend, threads=0)
    detector = load_detector(settings)
    figures: dict[str, Any] = {"backend": detector.engine.description, **offline.run(detector, repeats)}
    if baseline:
        figures["baseline"] = offline.baseline(max(1, repeats // 10))
        figures["times_baseline_rate"] = figures["baseline"]["p50"] / figures["mask_640x480"]["p50"]
    if live_seconds:
        from mirror_perception.benchmark import live

        chosen = ["-p", f"model:={settings.model}", "-p", f"backend:={settings.backend}"]
        lifted = [*chosen, "-p", "max_rate_hz:=0", "-p", "threads:=0"]
        small, large = workload(640, 480), workload(1280, 720)
        figures["live_defaults"] = live.run(small, chosen, False, live_seconds)
        figures["live_unlimited"] = live.run(small, lifted, False, live_seconds)
        figures["live_everything_720p"] = live.run(large, lifted, True, live_seconds)
    print_figures(figures, as_json)
