"""The geometry of one Doom level, read from a WAD file: collision tests and start points.

Positions are (x, y, z) in map units, with z up.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

# The engine keeps the camera this far from the floor and the ceiling.
EYE_HEIGHT, CEILING_CLEARANCE = 41, 15
CAMERA_RADIUS = 24  # encloses the player's square of 32
START_HEIGHT = 64
# The free radius around a start point. It exceeds the 96 map units that 80 steps travel, plus CAMERA_RADIUS.
START_CLEARANCE = 124
MAX_START_OFFSET, MAX_START_ATTEMPTS = 192, 5000

_DIRECTORY_ENTRY = np.dtype([("offset", "<i4"), ("size", "<i4"), ("name", "S8")])
_LUMP_DTYPES: dict[bytes, np.dtype] = {
    b"THINGS": np.dtype([("position", "<i2", 2), ("attributes", "<i2", 3)]),
    b"VERTEXES": np.dtype(("<i2", 2)),
    b"LINEDEFS": np.dtype([("vertices", "<u2", 2), ("flags", "<u2"), ("action", "<u2", 2), ("sides", "<i2", 2)]),
    b"SIDEDEFS": np.dtype([("textures", "V28"), ("sector", "<i2")]),
    b"SECTORS": np.dtype([("heights", "<i2", 2), ("appearance", "V22")]),
}
_IMPASSABLE_FLAG, _NO_SIDE = 1, -1


@dataclass(frozen=True)
class Level:
    line_starts: np.ndarray
    """(N, 2)"""
    line_vectors: np.ndarray
    """(N, 2): from each line's start to its end."""
    side_heights: np.ndarray
    """(N, 2, 2): the floor and ceiling heights to the right and the left of each line; NaN outside the map."""
    impassable: np.ndarray
    """(N,) bool"""
    thing_positions: np.ndarray
    """(M, 2): where the level places items, monsters and players."""

    def get_sector_heights(self, point: np.ndarray) -> np.ndarray:
        """Return the floor and ceiling heights at the (x, y) `point`; NaN outside the map."""
        offsets, rises = point - self.line_starts, self.line_vectors[:, 1]
        crossing = np.flatnonzero((offsets[:, 1] < 0) != (offsets[:, 1] < rises))
        distances = offsets[crossing, 1] / rises[crossing] * self.line_vectors[crossing, 0] - offsets[crossing, 0]
        if not (distances > 0).any():
            return np.full(2, np.nan)
        nearest = crossing[np.where(distances > 0, distances, np.inf).argmin()]  # along the +x ray
        return self.side_heights[nearest, int(rises[nearest] > 0)]

    def is_free(self, position: np.ndarray, radius: float = CAMERA_RADIUS) -> bool:
        """Return whether the camera fits at every point within `radius` of `position`, at that height."""
        offsets = position[:2] - self.line_starts
        fractions = (offsets * self.line_vectors).sum(axis=1) / np.maximum((self.line_vectors**2).sum(axis=1), 1)
        nearby = np.hypot(*(offsets - fractions.clip(0, 1)[:, None] * self.line_vectors).T) < radius
        floors, ceilings = np.vstack([self.get_sector_heights(position[:2]), *self.side_heights[nearby]]).T
        fits = (floors + EYE_HEIGHT <= position[2]) & (position[2] <= ceilings - CEILING_CLEARANCE)
        return bool(fits.all() and not self.impassable[nearby].any())

    def move_and_slide(self, position: np.ndarray, displacement: np.ndarray) -> np.ndarray:
        """Return `position` after `displacement`, without the components that are blocked."""
        substep_count = max(1, int(np.ceil(np.linalg.norm(displacement) / CAMERA_RADIUS)))
        substep = displacement / substep_count
        for _ in range(substep_count):
            for component in [substep] if self.is_free(position + substep) else np.diag(substep):
                if component is substep or self.is_free(position + component):
                    position = position + component
        return position

    def sample_start_position(self, rng: np.random.Generator) -> np.ndarray:
        """Return a position near a thing, so in the playable area, with START_CLEARANCE or as much as the level has."""
        for attempt in range(2 * MAX_START_ATTEMPTS):
            point = rng.choice(self.thing_positions) + rng.integers(-MAX_START_OFFSET, MAX_START_OFFSET + 1, 2)
            position = np.append(point, self.get_sector_heights(point)[0] + START_HEIGHT)
            if self.is_free(position, START_CLEARANCE if attempt < MAX_START_ATTEMPTS else CAMERA_RADIUS):
                return position
        raise ValueError("the level has no free position")


@cache
def read_level(wad: Path, name: str) -> Level:
    """Read the level `name`, such as "MAP01" or "E1M1", from the file `wad`."""
    count, offset = np.fromfile(wad, "<i4", 2, offset=4)
    directory = np.fromfile(wad, _DIRECTORY_ENTRY, count, offset=offset)
    entries = directory[np.flatnonzero(directory["name"] == name.encode())[0] :]  # the level's lumps follow its marker

    def read_lump(lump_name: bytes) -> np.ndarray:
        entry, dtype = entries[entries["name"] == lump_name][0], _LUMP_DTYPES[lump_name]
        return np.fromfile(wad, dtype, entry["size"] // dtype.itemsize, offset=entry["offset"])

    lines = read_lump(b"LINEDEFS")
    endpoints = read_lump(b"VERTEXES")[lines["vertices"]].astype(float)
    side_heights = read_lump(b"SECTORS")["heights"][read_lump(b"SIDEDEFS")["sector"][lines["sides"]]].astype(float)
    side_heights[lines["sides"] == _NO_SIDE] = np.nan
    return Level(
        endpoints[:, 0],
        endpoints[:, 1] - endpoints[:, 0],
        side_heights,
        lines["flags"] & _IMPASSABLE_FLAG > 0,
        read_lump(b"THINGS")["position"].astype(float),
    )
