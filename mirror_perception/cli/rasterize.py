from pathlib import Path
from typing import Annotated

import typer

from mirror_perception.files import require_empty
from mirror_perception.training import outlines


def rasterize(
    labels: Annotated[Path, typer.Argument(help="A JSON file of mirror outlines.")],
    images: Annotated[Path, typer.Option(help="The folder that its keys start from.")],
    out: Annotated[Path, typer.Option(help="The data set folder to write.")],
) -> None:
    """Turn polygon labels into a data set for `train` and `evaluate`."""
    require_empty(out)
    print(f"wrote {outlines.rasterize(labels, images, out)} labelled images to {out}")
