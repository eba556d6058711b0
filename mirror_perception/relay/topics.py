"""The table of topics. Names are relative to the node's namespace."""

from typing import Protocol

from mirror_perception.messages.fields import Fields

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
LASER_SCAN = "sensor_msgs/msg/LaserScan"
CLOUD = "sensor_msgs/msg/PointCloud2"
TF = "tf2_msgs/msg/TFMessage"

INPUTS = {
    "image": IMAGE,
    "camera_info": CAMERA_INFO,
    "depth": IMAGE,
    "depth_camera_info": CAMERA_INFO,
    "scan": LASER_SCAN,
    "/tf": TF,
    "/tf_static": TF,
}
COMPRESSED_SUFFIXES = {"image": "/compressed", "depth": "/compressedDepth"}

OUTPUTS = {
    "mirror_mask": IMAGE,
    "mirror_mask/camera_info": CAMERA_INFO,
    "mirror_mask/confidence": IMAGE,
    "mirror_mask/overlay": IMAGE,
    "mirror/depth_filtered": IMAGE,
    "mirror/depth_filled": IMAGE,
    "mirror/obstacles": CLOUD,
    "mirror/clearing": CLOUD,
    "mirror/heartbeat": CLOUD,
    "mirror/scan": LASER_SCAN,
    "mirror/keepout": "nav_msgs/msg/OccupancyGrid",
    "mirror/markers": "visualization_msgs/msg/MarkerArray",
    "/diagnostics": "diagnostic_msgs/msg/DiagnosticArray",
}
LATCHED = ("/tf_static", "mirror/keepout")


class Sink(Protocol):
    def wanted(self, topic: str) -> bool: ...

    def publish(self, topic: str, fields: Fields) -> None: ...
