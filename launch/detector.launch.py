"""Starts the mirror detector. A topic argument overrides the camera preset."""

from pathlib import Path

import yaml
from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

from launch import LaunchContext, LaunchDescription

CONFIG = Path(get_package_share_directory("mirror_perception")) / "config"
CAMERAS = yaml.safe_load((CONFIG / "cameras.yaml").read_text())
TOPICS = ("image", "camera_info", "depth", "depth_camera_info", "scan")
TEXT_PARAMETERS = ("model", "backend", "mirrors_file")


def detector(context: LaunchContext) -> list[Node]:
    given = {name: value for name, value in context.launch_configurations.items() if value}
    topics = CAMERAS[given["camera"]] | {name: given[name] for name in TOPICS if name in given}
    overrides: dict[str, object] = {name: given[name] for name in TEXT_PARAMETERS if name in given}
    if "use_sim_time" in given:
        overrides["use_sim_time"] = given["use_sim_time"].lower() == "true"
    files = [Path(given["params_file"]).expanduser()] if "params_file" in given else []
    if files and not files[0].is_file():  # launch_ros would only warn, and run on the defaults
        raise FileNotFoundError(f"params_file {files[0]} does not exist")
    node = Node(
        package="mirror_perception",
        executable="mirror-perception",
        arguments=["node"],
        namespace=given.get("namespace"),
        remappings=list(topics.items()),
        parameters=[*files, *([overrides] if overrides else [])],
        output="screen",
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    optional = {
        **{name: f"The {name} topic." for name in TOPICS},
        **{name: f"The {name} parameter." for name in TEXT_PARAMETERS},
        "namespace": "One a camera.",
        "params_file": "A ROS parameter file; see config/detector.yaml.",
        "use_sim_time": "true to follow /clock.",
    }
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "camera", default_value="none", choices=list(CAMERAS), description="A driver's topic names."
            ),
            *(
                DeclareLaunchArgument(name, default_value="", description=text)
                for name, text in optional.items()
            ),
            OpaqueFunction(function=detector),
        ]
    )
