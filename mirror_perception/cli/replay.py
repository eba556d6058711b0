import shutil
import signal
from pathlib import Path
from typing import Annotated, Any

import typer

from mirror_perception.cli.common import (
    BackendOption,
    JsonOption,
    ModelOption,
    ParametersOption,
    ThresholdOption,
    console,
    named_topics,
    print_figures,
    progress,
)
from mirror_perception.errors import InputError, MirrorPerceptionError
from mirror_perception.files import require_empty
from mirror_perception.settings import parse_settings, read_parameter_file

Topic = Annotated[str | None, typer.Option(metavar="TOPIC", help="Found by itself if left out.")]
Limit = Annotated[float | None, typer.Option(min=0, help="Exit with 1 if the result is worse.")]
PRINTED = (
    "frames",
    "frames_with_mirror",
    "dropped",
    "malformed",
    "confirmed_mirrors",
    "tentative_mirrors",
    "partial",
)


def replay(
    bag: Annotated[Path, typer.Argument(help="A bag's folder, or an .mcap, .db3 or .bag file.")],
    out: Annotated[Path, typer.Option(help="The folder for the results.")],
    image: Topic = None,
    camera_info: Topic = None,
    depth: Topic = None,
    depth_camera_info: Topic = None,
    scan: Topic = None,
    masks_from: Annotated[
        str | None, typer.Option(metavar="TOPIC", help="Masks to use in place of the network.")
    ] = None,
    truth: Annotated[
        str | None, typer.Option(metavar="TOPIC_OR_DIR", help="True masks to score against.")
    ] = None,
    realtime: Annotated[bool, typer.Option(help="Drop frames as the node would on this computer.")] = False,
    video: Annotated[bool, typer.Option(help="Also write overlay.mp4.")] = False,
    params_file: ParametersOption = None,
    model: ModelOption = None,
    backend: BackendOption = None,
    threshold: ThresholdOption = None,
    min_iou: Limit = None,
    max_false_alarm_rate: Limit = None,
    max_flicker: Limit = None,
    min_mirrors: Limit = None,
    max_mirrors: Limit = None,
    overwrite: Annotated[bool, typer.Option(help="Replace an earlier replay's results.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show what the node would do on a recording. Needs no ROS."""
    from mirror_perception.replay import results
    from mirror_perception.replay.bag_reader import Bag
    from mirror_perception.replay.session import Options, Session

    if not truth and (min_iou, max_false_alarm_rate, max_flicker) != (None, None, None):
        raise InputError("a limit on a score needs --truth")
    stored = read_parameter_file(params_file) if params_file else {}
    settings = parse_settings(stored, model=model, backend=backend, threshold=threshold)
    old = [out / name for name in results.FILES]
    _check_output(out, old, [bag, Path(settings.mirrors_file)] if settings.mirrors_file else [bag], overwrite)
    topics = named_topics(image, camera_info, depth, depth_camera_info, scan)
    options = Options(topics, masks_from, truth, realtime, video)
    with Bag(bag) as opened:
        session = Session(opened, settings, options)
        for role, topic in session.topics.items():
            console.print(f"{role:<18}{topic}", markup=False, highlight=False, emoji=False, soft_wrap=True)
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: setattr(session, "interrupted", True))
        for path in filter(Path.exists, old):
            (shutil.rmtree if path.is_dir() else Path.unlink)(path)
        results.mark_unfinished(out)
        session.run(out, lambda records, total: progress(records, "replaying", total))
        summary = results.write_results(session, bag, out)

    figures = {name: summary[name] for name in PRINTED} | (summary["scores"] or {})
    print_figures(summary if as_json else figures | {"report": out / "report.html"}, as_json)
    if session.interrupted:
        raise typer.Exit(130)
    if summary["faults"] or not summary["frames"]:
        causes = "; ".join(problem["message"] for problem in summary["problems"])
        raise MirrorPerceptionError(f"{summary['frames']} frames were processed: {causes}")
    least = {"iou": min_iou, "confirmed_mirrors": min_mirrors}
    most = {
        "false_alarm_rate": max_false_alarm_rate,
        "flicker": max_flicker,
        "confirmed_mirrors": max_mirrors,
    }
    _check_limits(figures, least, most)


def _check_output(out: Path, replaced: list[Path], inputs: list[Path], overwrite: bool) -> None:
    for source in (path.expanduser().resolve() for path in inputs):
        if out.resolve() == source or any(source.is_relative_to(path.resolve()) for path in replaced):
            raise InputError(f"writing to {out} would change the input {source}; choose another --out")
    if not (overwrite and (out / "summary.json").exists()):
        require_empty(out, "choose another, or pass --overwrite if it holds an earlier replay")


def _check_limits(
    figures: dict[str, Any], least: dict[str, float | None], most: dict[str, float | None]
) -> None:
    for limits, sign, word in ((least, 1, "below"), (most, -1, "above")):
        for name, limit in limits.items():
            if limit is not None and name not in figures:
                raise MirrorPerceptionError(f"no frame with a true mask measures {name}")
            if limit is not None and sign * figures[name] < sign * limit:
                raise MirrorPerceptionError(f"{name} is {figures[name]:.4g}, {word} the limit of {limit:g}")
