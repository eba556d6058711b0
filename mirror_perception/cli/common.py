"""Options and output that several commands share."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from rich.console import Console
from rich.progress import track

from mirror_perception.engines.selection import Backend
from mirror_perception.relay.topics import INPUTS
from mirror_perception.settings import Settings

Item = TypeVar("Item")

console = Console(stderr=True)


def _described(setting: str) -> Any:
    field = Settings.model_fields[setting]
    return typer.Option(help=field.description, show_default=field.default or False)


ModelOption = Annotated[str | None, _described("model")]
BackendOption = Annotated[Backend | None, _described("backend")]
ThresholdOption = Annotated[float | None, _described("threshold")]
ParametersOption = Annotated[Path | None, typer.Option(help="The node's parameter file.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]


def named_topics(*topics: str | None) -> dict[str, str]:
    """The topic flags that were given, which come in the order of the node's inputs."""
    return {role: topic for role, topic in zip(INPUTS, topics, strict=False) if topic}


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    return track(items, label, total, console=console, transient=True, disable=not console.is_terminal)


def print_figures(figures: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(figures))
        return
    for name, value in figures.items():
        print(f"{name:<27} {round(value, 4) if isinstance(value, float) else value}")
