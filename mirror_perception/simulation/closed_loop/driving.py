"""A planner, a path follower and wheels whose odometry drifts."""

import cmath

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from skimage.graph import MCP_Geometric

from mirror_perception.simulation.closed_loop.costmap import RESOLUTION_M, cells, centres_m
from mirror_perception.simulation.robot import Place

SPEED_M_S, TURN_RAD_S, ACCELERATION_M_S2 = 0.5, 1.2, 1.0
LOOK_AHEAD_M = 0.35
TURN_ON_THE_SPOT_RAD = 0.6
NEUTRAL_COST, COST_FACTOR, PLANNER_TOLERANCE_M = 50, 0.8, 0.5  # as in NavFn
MAX_DETOUR_M = 2.0  # beyond this the robot stops, rather than search the whole building


def plan(cost: NDArray, start_m: NDArray, goal_m: NDArray) -> NDArray | None:
    start, goal = cells(start_m), cells(goal_m)
    reach = round(MAX_DETOUR_M / RESOLUTION_M)
    low, high = np.maximum(np.minimum(start, goal) - reach, 0), np.maximum(start, goal) + reach
    window = NEUTRAL_COST + COST_FACTOR * cost.T[low[0] : high[0], low[1] : high[1]]
    x, y = start - low
    near = window[x - 1 : x + 2, y - 1 : y + 2]
    near[np.isinf(near)] = 1e3  # a robot that has grazed the inflation may leave it
    search = MCP_Geometric(window)
    reached = np.argwhere(np.isfinite(search.find_costs([start - low], [goal - low])[0]))
    misses_m = RESOLUTION_M * np.hypot(*(reached + low - goal).T)
    if misses_m.min() > PLANNER_TOLERANCE_M:
        return None
    path_m = centres_m(np.array(search.traceback(reached[misses_m.argmin()])) + low)
    length_m = np.hypot(*np.diff(path_m, axis=0).T).sum()
    return path_m if length_m < np.hypot(*(goal_m - start_m)) + MAX_DETOUR_M else None


class Wheels:
    def __init__(self, start: Place, rng: Generator) -> None:
        self.place = self.odometry = start
        self.speed_m_s = 0.0
        self._scale, self._veer_rad_m = 1 + rng.normal(0, 0.015), rng.normal(0, 0.008)

    def follow(self, path_m: NDArray | None, step_s: float) -> None:
        """Pure pursuit; with no path, it brakes."""
        wanted_m_s = turn_rad = 0.0
        if path_m is not None:
            ahead_m = path_m[min(round(LOOK_AHEAD_M / RESOLUTION_M), len(path_m) - 1)] - self.odometry[:2]
            error_rad = cmath.phase(complex(*ahead_m) / cmath.rect(1, self.odometry[2]))
            turn_rad = step_s * float(np.clip(3 * error_rad, -TURN_RAD_S, TURN_RAD_S))
            wanted_m_s = SPEED_M_S if abs(error_rad) < TURN_ON_THE_SPOT_RAD else 0.0
        change_m_s = ACCELERATION_M_S2 * step_s
        self.speed_m_s += min(max(wanted_m_s - self.speed_m_s, -change_m_s), change_m_s)
        forward_m = self.speed_m_s * step_s
        self.place = _advanced(self.place, forward_m, turn_rad)
        self.odometry = _advanced(
            self.odometry, self._scale * forward_m, self._scale * turn_rad + self._veer_rad_m * forward_m
        )


def _advanced(place: Place, forward_m: float, turn_rad: float) -> Place:
    step = cmath.rect(forward_m, place[2] + turn_rad / 2)
    return place[0] + step.real, place[1] + step.imag, place[2] + turn_rad
