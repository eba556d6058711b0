"""Our messages against ROS's own libraries, where those are installed."""

import numpy as np
import pytest

from mirror_perception.geometry.frames import Header
from mirror_perception.messages import writing
from mirror_perception.messages.colour import decode_colour
from mirror_perception.messages.depth import decode_depth
from mirror_perception.relay.topics import CLOUD, IMAGE
from mirror_perception.ros.conversion import to_message

HEADER = Header(1, "camera")
RNG = np.random.default_rng(0)
IMAGES = {
    "mono8": RNG.integers(256, size=(6, 7), dtype=np.uint8),
    "rgb8": RNG.integers(256, size=(6, 7, 3), dtype=np.uint8),
    "16UC1": RNG.integers(9000, size=(6, 7), dtype=np.uint16),
    "32FC1": RNG.random((6, 7), np.float32),
}


@pytest.mark.parametrize("encoding", IMAGES)
def test_cv_bridge_reads_our_images_and_we_read_its(encoding):
    bridge, pixels = pytest.importorskip("cv_bridge").CvBridge(), IMAGES[encoding]
    assert np.array_equal(
        bridge.imgmsg_to_cv2(to_message(IMAGE, writing.image(HEADER, pixels, encoding))), pixels
    )
    theirs = bridge.cv2_to_imgmsg(pixels, encoding)
    ours = decode_depth(theirs) if "C1" in encoding else decode_colour(theirs)
    assert np.array_equal(ours[..., 0] if encoding == "mono8" else ours, pixels)


@pytest.mark.parametrize("count", [0, 5])
def test_sensor_msgs_py_reads_our_clouds(count):
    library, points = pytest.importorskip("sensor_msgs_py.point_cloud2"), RNG.random((count, 3), np.float32)
    ours = to_message(CLOUD, writing.cloud(HEADER, points))
    assert [tuple(point) for point in library.read_points(ours, ("x", "y", "z"))] == list(map(tuple, points))
    theirs = library.create_cloud_xyz32(ours.header, points)
    assert (ours.fields, ours.point_step, ours.data) == (theirs.fields, theirs.point_step, theirs.data)
