"""Faults that the user can mend. Their message is one line that names the cause."""

import sys

PIP_NAMES = {"PIL": "pillow", "cuda": "cuda-bindings", "cv2": "opencv-python-headless", "yaml": "pyyaml"}


class MirrorPerceptionError(Exception):
    pass


class InputError(MirrorPerceptionError):
    """A file, message or setting that cannot be used."""


class BackendError(MirrorPerceptionError):
    """An engine that cannot run on this machine."""


def missing_dependency(error: ImportError) -> str:
    module = (error.name or "").partition(".")[0]
    if not isinstance(error, ModuleNotFoundError):
        return f"{sys.executable} cannot import a dependency: {error}"
    if module in ("rclpy", "rcl_interfaces") or module.endswith(("_msgs", "_srvs")):
        return f"{sys.executable} has no {module}; source /opt/ros/<distro>/setup.bash first"
    package = PIP_NAMES.get(module, module)
    return f"{module} is not installed; run `{sys.executable} -m pip install {package}`"
