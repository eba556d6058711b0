"""The whole algorithm: find a mirror, verify it in 3D, remember it as a wall."""

from dataclasses import replace
from pathlib import Path

from numpy.typing import NDArray

from mirror_perception.detection.detector import Detection, Detector
from mirror_perception.detection.lookup import find_model
from mirror_perception.engines.selection import load_engine
from mirror_perception.errors import InputError
from mirror_perception.geometry.camera import BODY_FROM_OPTICAL, Camera
from mirror_perception.geometry.candidates import examine
from mirror_perception.geometry.depth_correction import DepthCorrection
from mirror_perception.geometry.frames import ColourFrame, DepthFrame, Header, Scan
from mirror_perception.geometry.known_mirrors import KnownMirrors
from mirror_perception.geometry.observation import Observation, revise, suspected_cells
from mirror_perception.geometry.poses import Poses
from mirror_perception.geometry.reflection import Surroundings
from mirror_perception.geometry.scan_suspects import ScanSuspects
from mirror_perception.geometry.sightings import DepthView, ScanView
from mirror_perception.geometry.transforms import IDENTITY
from mirror_perception.geometry.wall import Wall
from mirror_perception.settings import Settings

MAX_MAPPING_LAG_S = 0.06  # an older pose would smear walls while the robot turns


def load_detector(settings: Settings) -> Detector:
    engine = load_engine(find_model(settings.model), settings.backend, settings.threads)
    return Detector(engine, settings.threshold)


class Pipeline:
    """One thread may `locate` while another corrects depth and scans."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.poses = Poses(settings.odom_frame, settings.map_frame, settings.base_frame)
        self.mirrors = KnownMirrors(
            self.poses, Path(settings.mirrors_file).expanduser() if settings.mirrors_file else None
        )
        self._scan_suspects = ScanSuspects()

    def locate(
        self,
        colour: ColourFrame,
        detection: Detection,
        depth: DepthFrame | None = None,
        scan: Scan | None = None,
    ) -> Observation:
        """Check a frame's detection against depth, and add what holds to the mirror map."""
        odom_pose = self.poses.odom_from_camera(colour.header)
        level_pose = self.poses.level_from_camera(colour.header) if odom_pose is None else odom_pose
        pose = BODY_FROM_OPTICAL if level_pose is None else level_pose
        seen = Observation(colour, detection, pose, level=level_pose is not None)
        if depth is None:
            return seen
        view = self._depth_view(seen, depth)
        suspected = suspected_cells(detection, view.camera)
        calibrated = colour.calibration is not None
        if calibrated and odom_pose is not None and not self.poses.lags(colour.header, MAX_MAPPING_LAG_S):
            candidates = self.mirrors.update(view, suspected, self._scan_view(scan), colour.header.stamp_s)
        else:
            candidates = examine(view, suspected, Surroundings([view], [], []) if calibrated else None)
        return replace(seen, detection=revise(detection, candidates), candidates=candidates)

    def correct_depth(self, depth: DepthFrame, seen: Observation | None) -> DepthCorrection:
        depth = depth.paired_with(seen.colour) if seen else depth
        correction = DepthCorrection(depth)
        odom_from_depth = self.poses.odom_from_camera(depth.header)
        if odom_from_depth is not None and depth.calibration:
            correction.add_walls(self.mirrors.snapshot.walls, odom_from_depth)
        if seen and seen.candidates is None:
            # Its mask went out unchecked, so all of it applies; this frame supplies the surround.
            view = self._depth_view(seen, depth)
            found = examine(view, suspected_cells(seen.detection, view.camera), None)
            seen = replace(seen, candidates=[candidate.unchecked() for candidate in found])
        if seen:
            correction.add_mask(seen, self.colour_from_depth(seen.header, depth))
        return correction

    def correct_scan(self, scan: Scan, seen: Observation | None) -> NDArray:
        """Call it once a scan, in order: it remembers the glass that scans give away."""
        walls, pose = self._walls_around(scan.header, seen)
        unsure = self.mirrors.snapshot.suspects_at(scan.header.stamp_s)
        in_odom = self.poses.odom_from(scan.header) is not None
        return self._scan_suspects.correct(scan, walls, unsure, pose, in_odom)

    def _walls_around(self, sensor: Header, seen: Observation | None) -> tuple[list[Wall], NDArray]:
        """Walls, and the sensor's pose in their frame. Without poses, a fresh mask stands in for the map."""
        odom_from_sensor = self.poses.odom_from(sensor)
        if odom_from_sensor is not None:
            return self.mirrors.snapshot.walls, odom_from_sensor
        camera_from_sensor = self.poses.camera_from(seen.header, sensor, optical=False) if seen else None
        if seen is None or camera_from_sensor is None:
            return [], IDENTITY
        return seen.walls, seen.world_from_camera @ camera_from_sensor

    def colour_from_depth(self, colour: Header, depth: DepthFrame) -> NDArray:
        """With no transform, the two lenses of an RGB-D camera are taken to be in one place."""
        transform = self.poses.camera_from(colour, depth.header, optical=True)
        return IDENTITY if transform is None else transform

    def _depth_view(self, seen: Observation, depth: DepthFrame) -> DepthView:
        colour_from_depth = self.colour_from_depth(seen.header, depth)
        return DepthView.register(
            seen.colour, depth.paired_with(seen.colour), colour_from_depth, seen.world_from_camera, seen.level
        )

    def _scan_view(self, scan: Scan | None) -> ScanView | None:
        pose = self.poses.odom_from(scan.header) if scan else None
        return None if scan is None or pose is None else ScanView(scan, pose)


def check_with_depth(detection: Detection, rgb: NDArray, depth_m: NDArray, camera: Camera) -> Detection:
    """The geometric check for one still, with depth aligned to it."""
    if camera.shape != rgb.shape[:2]:
        raise InputError(
            f"the calibration is for {camera.width}x{camera.height}, not {rgb.shape[1]}x{rgb.shape[0]}"
        )
    colour, depth = ColourFrame(Header(0, ""), rgb, camera), DepthFrame(Header(0, ""), depth_m)
    if not colour.is_aligned_with(depth):
        raise InputError(f"depth of {depth_m.shape[1]}x{depth_m.shape[0]} cannot be aligned with the image")
    return Pipeline(Settings()).locate(colour, detection, depth).detection
