from pathlib import Path
from typing import Annotated

import typer
from rich.progress import Progress

from mirror_perception.cli.common import console
from mirror_perception.detection.lookup import DEFAULT_MODEL, find_model
from mirror_perception.errors import InputError
from mirror_perception.files import require_empty


def train(
    datasets: Annotated[list[Path], typer.Argument(help="Folders of labelled stills or clips.")],
    out: Annotated[Path, typer.Option(help="The run's folder. The same command resumes it.")],
    model: Annotated[str, typer.Option(help="The name or exported file to start from.")] = DEFAULT_MODEL,
    fresh: Annotated[bool, typer.Option(help="Start from the pretrained backbone alone.")] = False,
    val: Annotated[list[Path] | None, typer.Option(help="A data set to score; repeatable.")] = None,
    steps: Annotated[int, typer.Option(min=1)] = 500,
    batch_size: Annotated[int, typer.Option(min=1)] = 8,
    learning_rate: Annotated[float, typer.Option(min=0)] = 3e-4,
    composites: Annotated[
        float, typer.Option(min=0, max=1, help="Share of mirror-free stills that get a pasted panel.")
    ] = 0.4,
    validate_every: Annotated[int, typer.Option(min=1, help="In steps.")] = 500,
    workers: Annotated[int, typer.Option(min=0, help="Loader processes, to feed a GPU.")] = 0,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Fine-tune a model, or train one afresh."""
    import torch

    from mirror_perception.models.catalogue import build_model, load_exported
    from mirror_perception.training.checkpoint import FILE_NAME, load_checkpoint
    from mirror_perception.training.loop import Recipe, Trainer

    training, validation = ([str(path.resolve()) for path in paths] for paths in (datasets, val or []))
    for shared in set(training) & set(validation):
        raise InputError(f"{shared} is given both for training and for validation")
    recipe = Recipe(training, validation, steps, batch_size, learning_rate, composites, validate_every, seed)
    torch.manual_seed(seed)
    if (out / FILE_NAME).exists():
        network, run = load_checkpoint(out / FILE_NAME)
        if changed := [key for key, value in run["recipe"].items() if value != getattr(recipe, key)]:
            raise InputError(f"{out} holds a run with other {', '.join(changed)}; choose another --out")
        trainer = Trainer(network, recipe, out)
        trainer.restore(run)
    else:
        require_empty(out)
        network = build_model(model, {}) if fresh else load_exported(find_model(model))
        if fresh:
            network.load_pretrained()
        trainer = Trainer(network, recipe, out)
    with Progress(console=console) as bar:
        task = bar.add_task("training", total=steps, completed=trainer.step)
        trainer.run(
            workers, lambda step, loss: bar.update(task, completed=step, description=f"loss {loss:.2f}")
        )
    print(out / FILE_NAME)
