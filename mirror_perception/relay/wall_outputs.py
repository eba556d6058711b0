"""Publishes the known mirrors for navigation and for RViz, whether or not frames arrive."""

import numpy as np
from numpy.typing import NDArray

from mirror_perception.geometry.costmap_points import MarkEraser, obstacle_points
from mirror_perception.geometry.frames import Header
from mirror_perception.geometry.keepout import keepout_grid
from mirror_perception.geometry.observation import Observation
from mirror_perception.geometry.transforms import invert, move
from mirror_perception.messages import writing
from mirror_perception.pipeline import Pipeline
from mirror_perception.relay.topics import Sink

PERIOD_S = 0.1
KEEPOUT_EVERY = 10  # periods
NO_POINTS = np.empty((0, 3))


class WallOutputs:
    def __init__(self, pipeline: Pipeline, sink: Sink) -> None:
        self._pipeline, self._settings, self._sink = pipeline, pipeline.settings, sink
        self._erasers = {"odom": MarkEraser(), "map": MarkEraser()}
        self._periods = 0
        self._keepout: tuple[str, list[float]] | None = None

    def publish(self, sensors: list[Header], fresh: Observation | None) -> None:
        """Call once a period, with each sensor's latest header, and the latest mask unless it is stale."""
        poses = self._pipeline.poses
        located = next(filter(None, map(self._locate, (*sensors, Header(0, poses.base_frame)))), None)
        only_mask = (
            fresh and poses.odom_from(fresh.header) is None and not self._pipeline.mirrors.snapshot.walls
        )
        if located and not only_mask:
            self._from_map(*located)
        elif sensors:
            self._from_mask(sensors[0], fresh)
        if self._periods % KEEPOUT_EVERY == 0 and located:
            self._publish_keepout(located[0].stamp_ns)
        self._periods += 1

    def _locate(self, sensor: Header) -> tuple[Header, NDArray] | None:
        """A sensor's latest pose, which goes on after the sensor has died."""
        poses = self._pipeline.poses
        stamp_s = poses.tree.latest_stamp_s(poses.odom_frame, sensor.frame)
        # A microsecond early, so that rounding cannot put the stamp past the transform.
        now = sensor if stamp_s is None else Header(max(0, int(stamp_s * 1e9) - 1000), sensor.frame_id)
        pose = poses.odom_from(now)
        return None if pose is None else (now, pose)

    def _from_map(self, header: Header, odom_from_sensor: NDArray) -> None:
        snapshot, poses = self._pipeline.mirrors.snapshot, self._pipeline.poses
        if self._sink.wanted("mirror/obstacles") or self._sink.wanted("mirror/clearing"):
            marks = obstacle_points(snapshot.walls, poses.floor_m(), self._settings.robot_height_m)
            rays = self._erasers["odom"].rays(marks, odom_from_sensor[:3, 3], PERIOD_S)
            if snapshot.odom_from_map is not None:
                # A global costmap keeps its marks in the map frame, which shifts against odometry.
                map_from_odom = invert(snapshot.odom_from_map)
                origin_m = (map_from_odom @ odom_from_sensor)[:3, 3]
                map_rays = self._erasers["map"].rays(move(map_from_odom, marks), origin_m, PERIOD_S)
                rays = np.vstack([rays, move(snapshot.odom_from_map, map_rays)])
            self._publish_clouds(
                header, *(move(invert(odom_from_sensor), points) for points in (rays, marks))
            )
        if self._sink.wanted("mirror/markers"):
            in_odom = Header(header.stamp_ns, poses.odom_frame)
            self._sink.publish("mirror/markers", writing.markers(in_odom, *snapshot.by_state()))

    def _from_mask(self, sensor: Header, fresh: Observation | None) -> None:
        marks, corners = NO_POINTS, []
        if fresh and (walls := fresh.walls):
            sensor = fresh.header
            floor_m = 0.0 if fresh.level else min(wall.corners_m[0, 2] for wall in walls)
            marks = obstacle_points(walls, floor_m, self._settings.robot_height_m)
            base_from_sensor = self._pipeline.poses.between(self._pipeline.poses.base_frame, sensor)
            sensor_from_world = invert(
                fresh.world_from_camera if base_from_sensor is None else base_from_sensor
            )
            marks, *corners = (
                move(sensor_from_world, part) for part in (marks, *(wall.corners_m for wall in walls))
            )
        self._publish_clouds(sensor, NO_POINTS, marks)
        if self._sink.wanted("mirror/markers"):
            self._sink.publish("mirror/markers", writing.markers(sensor, [], corners))

    def _publish_clouds(self, header: Header, rays: NDArray, marks: NDArray) -> None:
        for topic, points in (("mirror/clearing", rays), ("mirror/obstacles", marks)):
            if self._sink.wanted(topic):
                self._sink.publish(topic, writing.cloud(header, points))

    def _publish_keepout(self, stamp_ns: int) -> None:
        """It is latched, so it goes out when it changes, read or not."""
        snapshot, poses = self._pipeline.mirrors.snapshot, self._pipeline.poses
        frame = poses.odom_frame if snapshot.odom_from_map is None else poses.map_frame
        walls = [wall for _, wall in snapshot.confirmed()]
        state = frame, np.ravel([wall.corners_m[:, :2] // 0.05 for wall in walls]).tolist()
        if state != self._keepout:
            self._keepout = state
            grid = keepout_grid(walls, self._settings.keepout_padding_m)
            self._sink.publish("mirror/keepout", writing.occupancy_grid(Header(stamp_ns, frame), grid))
