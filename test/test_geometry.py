import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mirror_perception.detection.detector import Detection
from mirror_perception.geometry.camera import Camera
from mirror_perception.geometry.costmap_points import obstacle_points
from mirror_perception.geometry.depth_correction import DepthCorrection
from mirror_perception.geometry.frames import DepthFrame, Header, Scan
from mirror_perception.geometry.keepout import keepout_grid
from mirror_perception.geometry.mirror_map import MAX_MIRRORS, MirrorMap
from mirror_perception.geometry.reflection import Verdict
from mirror_perception.geometry.regions import Outline
from mirror_perception.geometry.scan_correction import cut_scan
from mirror_perception.geometry.transforms import IDENTITY, TransformTree, move, to_matrix
from mirror_perception.geometry.wall import Wall
from mirror_perception.pipeline import check_with_depth
from mirror_perception.simulation.sensors import camera_pose

seeds = st.integers(0, 10**6).map(np.random.default_rng)
LENSES = [
    Camera(96, 72, 70, 72, 46, 37),
    Camera(96, 72, 70, 72, 46, 37, (-0.1, 0.02, 0.002, -0.001, 0.0, 0.0, 0.0, 0.0)),
    Camera(96, 72, 70, 72, 46, 37, (0.05, -0.01, 0.0, 0.0), fisheye=True),
]


def random_wall(rng):
    yaw, lean = rng.uniform(-np.pi, np.pi), rng.uniform(-0.2, 0.2)
    normal = np.array([np.cos(yaw) * np.cos(lean), np.sin(yaw) * np.cos(lean), np.sin(lean)])
    return Wall(rng.uniform([0.5, -1.5, 0], [3, 1.5, 1.5]), normal, *rng.uniform(0.3, 4, 2))


@given(seeds)
def test_reflection_is_its_own_inverse_and_fixes_the_glass(rng):
    wall, points = random_wall(rng), rng.normal(0, 3, (20, 3))
    np.testing.assert_allclose(wall.reflect(wall.reflect(points)), points, atol=1e-9)
    np.testing.assert_allclose(wall.reflect(wall.corners_m), wall.corners_m, atol=1e-9)
    np.testing.assert_allclose(wall.height_above(wall.reflect(points)), -wall.height_above(points), atol=1e-9)


@pytest.mark.parametrize("camera", LENSES)
def test_projection_undoes_rays(camera):
    columns, rows = camera.project(camera.rays * 2.5)
    np.testing.assert_allclose([rows, columns], np.indices(camera.shape), atol=0.05)
    assert not camera.cells(np.array([[0, 0, -1.0], [30, 0, 1], [np.nan] * 3]))[1].any()


@given(seeds)
def test_tree_chains_and_interpolates(rng):
    mount = (*rng.normal(size=3), *rng.normal(size=4))
    tree = TransformTree()
    tree.add("base", "camera", 0, mount, static=True)
    tree.add("odom", "base", 2.0, (2, 0, 0, 0, 0, -np.sin(0.2), -np.cos(0.2)))
    tree.add("odom", "base", 1.0, (1, 0, 0, 0, 0, 0, 1))
    halfway = np.eye(4)
    halfway[:3, :3], halfway[0, 3] = cv2.Rodrigues(np.array([0, 0, 0.2]))[0], 1.5
    transform, lag_s = tree.lookup("odom", "camera", 1.5)
    np.testing.assert_allclose(transform, halfway @ to_matrix(mount), atol=1e-9)
    np.testing.assert_allclose(tree.lookup("camera", "odom", 1.5)[0] @ transform, IDENTITY, atol=1e-9)
    assert (lag_s, tree.lookup("odom", "camera", 2.5)[1], tree.lookup("odom", "other", 1.5)) == (0, 0.5, None)


@given(seeds, st.sampled_from(LENSES))
def test_depth_changes_only_behind_the_glass_and_lands_on_it(rng, camera):
    wall, pose = random_wall(rng), camera_pose(np.array([0, 0, 0.7]), rng.uniform(-0.5, 0.5))
    depth_m = rng.uniform(0.3, 8, camera.shape).astype(np.float32)
    correction = DepthCorrection(DepthFrame(Header(0, ""), depth_m, camera))
    correction.add_walls([wall], pose)
    filtered, filled = correction.filtered(), correction.filled()
    changed, points = np.isnan(filtered), move(pose, camera.rays * depth_m[..., None]).reshape(-1, 3)
    behind = np.abs(wall.height_above(points)) > wall.margin_m + 1e-3
    expected = (wall.hides(pose[:3, 3], points) & behind).reshape(camera.shape)
    far_m = move(pose, camera.rays * 1e3).reshape(-1, 3)
    cover = wall.hides(pose[:3, 3], far_m).reshape(camera.shape).astype(np.uint8)
    clear_of_edge = cv2.morphologyEx(cover, cv2.MORPH_GRADIENT, np.ones((5, 5))) == 0
    clear_of_edge[[0, -1]] = clear_of_edge[:, [0, -1]] = False
    assert changed[expected & clear_of_edge].all()
    assert not changed[
        wall.height_above(points).reshape(camera.shape) * wall.height_above(pose[:3, 3]) > 0
    ].any()
    assert np.array_equal(filtered[~changed], depth_m[~changed])
    assert np.array_equal(filled[~changed], depth_m[~changed])
    assert (
        np.abs(wall.height_above(move(pose, camera.rays * filled[..., None])[changed])).max(initial=0) < 1e-3
    )


@given(seeds)
def test_scan_is_cut_at_the_nearest_glass(rng):
    walls, pose = [random_wall(rng) for _ in range(3)], np.eye(4)
    pose[2, 3] = 0.3
    scan = Scan(Header(0, ""), rng.uniform(0.2, 9, 360).astype(np.float32), -np.pi, np.pi / 180, 0.001, 12)
    scan.ranges_m[::9], scan.ranges_m[1::9] = np.inf, -np.inf
    ranges_m = cut_scan(scan, walls, pose)
    changed = ranges_m != scan.ranges_m
    assert (ranges_m[changed] < scan.ranges_m[changed]).all()
    ends = move(pose, scan.directions * np.clip(ranges_m, 0, 11.9)[:, None])
    assert (np.min([np.abs(wall.height_above(ends[changed])) for wall in walls], axis=0) < 2e-3).all()
    for wall in walls:
        assert not (
            wall.hides(pose[:3, 3], ends, 0.999) & (np.abs(wall.height_above(ends)) > wall.margin_m + 1e-3)
        ).any()


@given(seeds)
def test_obstacles_and_keepout_cover_a_wall_without_gaps(rng):
    wall = random_wall(rng).reaching(0)
    points = obstacle_points([wall], 0, 0.6)
    assert np.abs(wall.height_above(points)).max(initial=0) < 1e-6
    assert ((points[:, 2] > 0.09) & (points[:, 2] < 0.61)).all()
    if wall.corners_m[2, 2] > 0.1:
        along = np.unique(wall.to_local(points)[:, 0].round(6))
        assert np.diff(along).max() < 0.036 and np.ptp(along) == pytest.approx(wall.width_m, abs=1e-5)
    grid = keepout_grid([wall], 0.25)
    columns, rows = (
        ((np.vstack([points, wall.corners_m])[:, :2] - grid.origin_m) // grid.resolution_m).astype(int).T
    )
    assert (grid.cells[rows, columns] == 100).all()
    assert set(np.unique(grid.cells)) == {-1, 100}


def test_the_map_stays_bounded():
    mirrors = MirrorMap()
    for index in range(MAX_MIRRORS + 20):
        outline = Outline(Wall(np.array([index, 0, 1.0]), np.array([1.0, 0, 0]), 1, 1), np.ones((2, 2), bool))
        mirrors.observe(outline, Verdict.UNKNOWN, IDENTITY, index / 100)
    mirrors.expire(np.array([0, 9, 0]), 3.0)
    assert len(mirrors.mirrors) == MAX_MIRRORS
    mirrors.expire(np.array([0, 9, 0]), 100.0)
    assert not mirrors.mirrors


def test_a_refuted_mirror_stands_again_once_it_is_seen_to_reflect():
    mirrors, states = MirrorMap(), []
    outline = Outline(Wall(np.array([0, 0, 1.0]), np.array([1.0, 0, 0]), 1, 2), np.ones((2, 2), bool))
    for step, verdict in enumerate([*[Verdict.OPEN] * 3, Verdict.SHOWS_ROBOT, Verdict.OPEN]):
        mirror = mirrors.observe(outline, verdict, camera_pose(np.array([3 - step / 2, 0, 1]), np.pi), step)
        states.append(mirror.stands)
    assert states == [False, False, False, True, False]


@pytest.mark.parametrize(
    ("side", "holes", "kept"), [(12, False, True), (12, True, False), (40, False, False)]
)
def test_flat_depth_erases_a_mask_unless_hole_filling_could_have_hidden_it(side, holes, kept):
    camera = Camera.from_field_of_view(160, 120, 70)
    probability, depth_m = np.zeros(camera.shape, np.float32), np.full(camera.shape, 2, np.float32)
    probability[40 : 40 + side, 60 : 60 + side] = 1
    if holes:
        depth_m[:10, :10] = np.nan
    rgb = np.zeros((*camera.shape, 3), np.uint8)
    assert (
        check_with_depth(Detection(probability, camera.shape, 0.5), rgb, depth_m, camera).mask.any() == kept
    )
