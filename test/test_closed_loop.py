"""One short episode of each kind, with the shipped network, and the costmap's rules."""

import json

import numpy as np
from conftest import ROOT

from mirror_perception.replay.bag_reader import Bag
from mirror_perception.simulation.closed_loop import costmap
from mirror_perception.simulation.closed_loop.costmap import FREE, LETHAL, UNKNOWN, ObstacleLayer, Source

LIFT_LOBBY = 5003
ORIGIN_M = np.array([0, 0, 0.3])


def test_the_robot_hits_the_mirror_without_the_pipeline_and_stops_with_it(cli, tmp_path):
    arguments = ("--closed-loop", ROOT / "config/nav2_costmaps.yaml", "--seed", LIFT_LOBBY, "--rooms", 1)
    arguments += ("--frame-s", 0.1)  # so that a slow or busy computer gets the same drives
    summary = json.loads(cli("simulate", *arguments, "--samples", 2, "--bags", "--out", tmp_path, "--json"))
    assert summary["none"] == summary["invalidation"] == {"hit_mirror": 1}
    assert summary["full"] == {"stopped": 1} and summary["doorway"] == {"arrived": 1}
    assert summary["phantom_reduction"] > 0.9 and summary["lift_cleared_s"][0] <= 2
    with Bag(tmp_path / f"room_{LIFT_LOBBY:05}_full") as bag:
        assert np.any(bag.decode(next(iter(bag.records(["/true_mask"])))).data)


def states(layer, *distances_m):
    return [layer.grid[tuple(costmap.cells(np.array([x, 0.0]))[::-1])] for x in distances_m]


def test_a_layer_clears_and_then_marks_within_its_ranges():
    layer, source = ObstacleLayer(), Source("scan", clearing=True, max_obstacle_height=1)
    layer.update([(source, ORIGIN_M, np.array([[1, 0, 0.3]])), (source, ORIGIN_M, np.array([[4, 0, 0.3]]))])
    assert states(layer, 0.5, 1, 2.8, 3.2, 4) == [FREE, LETHAL, FREE, UNKNOWN, UNKNOWN]
    layer.update([(source, ORIGIN_M, np.array([[2, 0, 0.3]]))])
    assert states(layer, 1, 2) == [FREE, LETHAL]


def test_nav2s_default_height_drops_every_point_and_our_config_does_not():
    walls, _ = costmap.mirror_sources(ROOT / "config/nav2_costmaps.yaml")
    for source, expected in ((Source("walls"), UNKNOWN), (walls, LETHAL)):
        layer = ObstacleLayer()
        layer.update([(source, ORIGIN_M, np.array([[1, 0, 0.3]]))])
        assert states(layer, 1) == [expected]
