"""The table of commands. Each imports its heavy libraries only when it runs."""

import typer

from mirror_perception.cli import (
    bench,
    build,
    demo,
    doctor,
    evaluate,
    export,
    rasterize,
    replay,
    segment,
    simulate,
    train,
)

app = typer.Typer(
    help="Find mirrors in camera streams.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def node() -> None:
    """Run the ROS 2 node. Takes --ros-args."""
    # Listed for --help; `main` starts the node before Typer sees the arguments.


for command in (
    segment.segment,
    replay.replay,
    evaluate.evaluate,
    doctor.doctor,
    demo.demo,
    build.build,
    bench.bench,
    train.train,
    export.export,
    simulate.simulate,
    rasterize.rasterize,
):
    app.command()(command)
