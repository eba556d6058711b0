import time
from pathlib import Path
from typing import Annotated

import typer

from mirror_perception.cli.common import progress
from mirror_perception.cli.replay import replay
from mirror_perception.files import require_empty, write_image
from mirror_perception.geometry.camera import Camera

FRAMES = 20


def demo(out: Annotated[Path, typer.Option(help="The folder for the results.")]) -> None:
    """Render a drive past a mirror and a doorway, play it through the node, and report on it."""
    from mirror_perception.ros import demo as live
    from mirror_perception.ros.probe import Probe
    from mirror_perception.simulation.drives import past_mirror_and_doorway
    from mirror_perception.simulation.recording import record
    from mirror_perception.simulation.robot import Robot

    require_empty(out)
    room, places = past_mirror_and_doorway(FRAMES)
    robot = Robot(Camera.from_field_of_view(384, 288, 75), camera_height_m=0.8)
    record(out / "drive", room, robot, progress(places, "rendering"), time.time_ns(), samples=4)
    with Probe() as probe:
        probe.start("--log-level", "mirror_detector:=error")
        received = live.play(probe, out / "drive", live.SHOWN)
    write_image(out / "result.png", live.picture(received, FRAMES // 2))
    replay(out / "drive", out / "replay", truth="/true_mask")
    print(out / "result.png")
