"""Terrain for the walking scenes: one feature across a route from the origin along +y. Lengths are in meters."""

import math
from dataclasses import dataclass

import numpy as np

from wmenv.actions import TRANSLATION_PER_STEP

TERRAIN_KINDS = ("slope", "stairs", "ditch", "mound", "bridge", "wall")
WALKWAY_HALF_WIDTH = 1.4
"""The half width of stairs and bridges."""
TREAD_DEPTH = 0.5
GAP_DEPTH = 1.0
MOUND_HALF_WIDTH = 2.2
_RISER_HEIGHT = 0.15
"""Low enough that descending stairs are visible on approach."""
_LEAD_OUT_LENGTH = 0.8
"""The length of flat ground on the route after the feature."""
_WALL_THICKNESS = 0.3


@dataclass(frozen=True, slots=True)
class TerrainFeature:
    kind: str
    """One of TERRAIN_KINDS, or "level"."""
    start: float
    length: float
    height: float
    """Signed: the net change, or the extremum of a ditch or mound."""
    steps: int
    """The number of W steps in the route."""

    @property
    def end(self) -> float:
        return self.start + self.length

    @property
    def center(self) -> float:
        return self.start + self.length / 2

    @property
    def stair_count(self) -> int:
        return round(self.length / TREAD_DEPTH)

    def compute_base_height(self, y: np.ndarray | float) -> np.ndarray:
        """Return the ground height at `y`, which is independent of x, excluding structures and mounds."""
        progress = np.clip((y - self.start) / self.length, 0, 1)
        if self.kind == "bridge":
            return -GAP_DEPTH * np.minimum(4 * np.minimum(progress, 1 - progress), 1)
        if self.kind == "ditch":
            return self.height * compute_dome_profile(2 * progress - 1)
        return self.height * progress * (self.kind != "mound")

    def compute_surface_height(self, x: float, y: float, smoothing: float = 1e-9) -> float:
        """Return the height of the walkable surface. Each riser is a ramp of `smoothing` meters."""
        if self.kind == "mound":
            return self.height * float(
                compute_dome_profile(math.hypot(x / MOUND_HALF_WIDTH, 2 * (y - self.center) / self.length))
            )
        if abs(x) > WALKWAY_HALF_WIDTH or self.kind not in ("stairs", "bridge"):
            return float(self.compute_base_height(y))
        risers = self.start + TREAD_DEPTH * (np.arange(self.stair_count) + (self.height < 0))
        return self.height * float(np.clip((y - risers) / smoothing + 0.5, 0, 1).mean())


def compute_dome_profile(radius: np.ndarray | float) -> np.ndarray:
    """Return 1 at `radius` 0, decreasing smoothly to 0 at `radius` 1."""
    return np.maximum(1 - np.square(radius), 0) ** 1.5


FLAT_TERRAIN = TerrainFeature("level", start=2.0, length=1.0, height=0.0, steps=0)


def sample_terrain(
    kind: str, rng: np.random.Generator, is_ascending: bool, lead_in: float, wall_clearance: float
) -> TerrainFeature:
    """Sample a feature after `lead_in` meters of flat ground. A wall is offset by the walker's `wall_clearance`."""
    if kind == "wall":
        steps = 3 * int(rng.integers(64, 76))
        return TerrainFeature(kind, 2 / 3 * steps * TRANSLATION_PER_STEP + wall_clearance, _WALL_THICKNESS, 0.0, steps)
    length, size, sign = rng.uniform(2.3, 2.6), rng.random(), 1 if is_ascending else -1
    stair_count = 4 + int(2 * size)
    length, height = {
        "slope": (length, sign * (0.5 + 0.3 * size)),
        "stairs": (stair_count * TREAD_DEPTH, sign * stair_count * _RISER_HEIGHT),
        "ditch": (length, -0.45 - 0.2 * size),
        "mound": (length, 0.6 + 0.2 * size),
        "bridge": (length, 0.0),
    }[kind]
    return TerrainFeature(
        kind, lead_in, length, height, math.ceil((lead_in + length + _LEAD_OUT_LENGTH) / TRANSLATION_PER_STEP)
    )
