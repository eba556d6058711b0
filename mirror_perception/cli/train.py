from os.path import commonpath
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from rich.progress import Progress

from mirror_perception.cli.common import console
from mirror_perception.errors import InputError
from mirror_perception.files import require_empty
from mirror_perception.training.recipe import PRESETS, Recipe, Supervision


def _flag(name: str, text: str | None = None, **limits: Any) -> Any:
    """Left out, it takes the preset's value, or else the recipe's default."""
    return typer.Option(help=text, show_default=str(getattr(Recipe, name) or "") or False, **limits)


def train(
    datasets: Annotated[list[Path], typer.Argument(help="Folders of labelled stills or clips.")],
    out: Annotated[Path, typer.Option(help="The run's folder. The same command resumes it.")],
    preset: Annotated[
        Literal["mirror_sam", "vmd_net"] | None, typer.Option(help="A paper's model and settings, afresh.")
    ] = None,
    model: Annotated[str | None, _flag("model", "The name or file to start from.")] = None,
    fresh: Annotated[bool | None, _flag("fresh", "Start from the pretrained backbone alone.")] = None,
    option: Annotated[
        list[str] | None, typer.Option(help="NAME=VALUE for a fresh model, such as size=256; repeatable.")
    ] = None,
    val: Annotated[list[Path] | None, typer.Option(help="A data set to score; repeatable.")] = None,
    steps: Annotated[int | None, _flag("steps", min=1)] = None,
    epochs: Annotated[int | None, _flag("epochs", "In place of --steps.", min=1)] = None,
    batch_size: Annotated[int | None, _flag("batch_size", "Over all processes.", min=1)] = None,
    learning_rate: Annotated[float | None, _flag("learning_rate", min=0)] = None,
    backbone_rate: Annotated[
        float | None, _flag("backbone_rate", "A share of the learning rate; 0 freezes it.", min=0)
    ] = None,
    composites: Annotated[
        float | None,
        _flag("composites", "Share of mirror-free stills that get a pasted panel.", min=0, max=1),
    ] = None,
    mirror_share: Annotated[
        float | None, _flag("mirror_share", "Share of drawn frames that show a mirror.", min=0.01, max=0.99)
    ] = None,
    supervision: Annotated[Supervision | None, _flag("supervision", "Thin whole masks to these.")] = None,
    depth_model: Annotated[
        str | None, _flag("depth_model", "A Hugging Face name or folder; labels frames that have no depth.")
    ] = None,
    teacher: Annotated[str | None, _flag("teacher", "A larger mirror_stream's file, to learn from.")] = None,
    unlabelled: Annotated[
        list[Path] | None, typer.Option(help="A folder of images for the teacher to label; repeatable.")
    ] = None,
    unlabelled_share: Annotated[
        float | None, _flag("unlabelled_share", "Share of drawn frames that have no mask.", min=0, max=0.99)
    ] = None,
    validate_every: Annotated[int | None, _flag("validate_every", "In steps.", min=1)] = None,
    workers: Annotated[int, typer.Option(min=0, help="Loader processes, to feed a GPU.")] = 0,
    seed: Annotated[int | None, _flag("seed", min=0)] = None,
) -> None:
    """Fine-tune a model, or train one afresh."""
    given = {name: flag for name, flag in locals().items() if flag is not None and hasattr(Recipe, name)}
    if steps and epochs:
        raise InputError("give --steps or --epochs, not both")
    if unlabelled and not teacher:
        raise InputError("--unlabelled needs a --teacher to label its images")
    training, validation, pictures = (
        [str(path.resolve()) for path in paths or []] for paths in (datasets, val, unlabelled)
    )
    for held_out in validation:
        if held_out in training or any(commonpath([held_out, path]) in (held_out, path) for path in pictures):
            raise InputError(f"{held_out} is given both for training and for validation")
    given["unlabelled"] = pictures
    settings: dict[str, Any] = PRESETS.get(preset or "", {}) | given | ({"epochs": 0} if steps else {})
    recipe = Recipe(training, validation, options=dict(map(_parse_option, option or [])), **settings)
    if recipe.options and not recipe.fresh:
        raise InputError("--option shapes a new model; add --fresh")
    _run(recipe, out, workers)


def _parse_option(text: str) -> tuple[str, int | str]:
    name, _, value = text.partition("=")
    return name, int(value) if value.isdecimal() else value


def _run(recipe: Recipe, out: Path, workers: int) -> None:
    import torch

    from mirror_perception.evaluation.datasets import read_dataset
    from mirror_perception.training.checkpoint import FILE_NAME, load_checkpoint
    from mirror_perception.training.loop import DEPTH_FOLDER, Trainer
    from mirror_perception.training.processes import joined
    from mirror_perception.training.sources import starting_model

    for path in recipe.datasets + recipe.validation:
        read_dataset(Path(path))  # before any download
    torch.manual_seed(recipe.seed)
    with joined() as processes:
        if (out / FILE_NAME).exists():
            network, run = load_checkpoint(out / FILE_NAME)
            if changed := [key for key, value in run["recipe"].items() if value != getattr(recipe, key)]:
                raise InputError(f"{out} holds a run with other {', '.join(changed)}; choose another --out")
            trainer = Trainer(network, recipe, out, processes)
            trainer.restore(run)
        else:
            require_empty(
                out, ignoring=(DEPTH_FOLDER, ".*")
            )  # what a run leaves if killed before its first save
            processes.wait()
            trainer = Trainer(starting_model(recipe), recipe, out, processes)
        torch.manual_seed(recipe.seed + 1 + trainer.step * processes.count + processes.rank)
        with Progress(console=console, disable=processes.rank > 0) as bar:
            task = bar.add_task("training", total=trainer.steps, completed=trainer.step)
            trainer.run(
                workers, lambda step, loss: bar.update(task, completed=step, description=f"loss {loss:.2f}")
            )
    if processes.rank == 0:
        print(out / FILE_NAME)
