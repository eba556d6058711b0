import json
from pathlib import Path
from typing import Annotated

import typer

from mirror_perception.cli.common import (
    BackendOption,
    JsonOption,
    ModelOption,
    ParametersOption,
    named_topics,
    print_figures,
)
from mirror_perception.documents import read_yaml
from mirror_perception.errors import InputError
from mirror_perception.settings import parse_settings, read_parameter_file

CAMERAS = Path(__file__).parent.parent / "cameras.yaml"
Topic = Annotated[str | None, typer.Option(metavar="TOPIC", help="Overrides the camera preset.")]


def doctor(
    camera: Annotated[str, typer.Option(help="A preset, as for the launch file.")] = "none",
    image: Topic = None,
    camera_info: Topic = None,
    depth: Topic = None,
    depth_camera_info: Topic = None,
    scan: Topic = None,
    params_file: ParametersOption = None,
    use_sim_time: bool = False,
    seconds: Annotated[float, typer.Option(min=3, help="How long to watch.")] = 5,
    model: ModelOption = None,
    backend: BackendOption = None,
    as_json: JsonOption = False,
) -> None:
    """Watch a live system and say what is wrong with it. Exits with 1 if anything is."""
    from mirror_perception.ros.doctor import examine

    presets = read_yaml(CAMERAS)
    if camera not in presets:
        raise InputError(f"unknown camera '{camera}'; choose from {', '.join(presets)}")
    topics = presets[camera] | named_topics(image, camera_info, depth, depth_camera_info, scan)
    settings = parse_settings(
        read_parameter_file(params_file) if params_file else {}, model=model, backend=backend
    )
    findings = examine(settings, topics, use_sim_time, seconds)
    if as_json:
        print(json.dumps(findings))
    else:
        print_figures({name: value for name, value in findings.items() if name != "problems"}, as_json)
        for item in findings["problems"]:
            print(f"\n{item['problem']}\n  {item['fix']}".rstrip())
    raise typer.Exit(bool(findings["problems"]))
