"""The one place that imports OpenVINO."""

import sys

# Importing openvino loads its model converter, which reports usage over the network unless this
# module is missing.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino as ov  # noqa: E402
from openvino import opset13 as ops  # noqa: E402

__all__ = ["ops", "ov"]
