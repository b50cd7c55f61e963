"""Describes in words how a height profile differs from its terrain. Lengths are in camera heights."""

from wmenv.cases import Terrain
from wmenv.evaluators import thresholds
from wmenv.evaluators.metrics.terrain_geometry import HEIGHT_SIGNS, HeightProfile, compute_terrain_scores

EXPECTED_MOTIONS = {
    "mound": "go over the mound",
    "ditch": "go down through the ditch",
    "bridge": "stay level on the bridge",
}
MAX_FINAL_HEIGHT_FRACTION = 0.5  # of the peak; above it, a mound or ditch was not left


def describe_height_deviation(profile: HeightProfile, terrain: Terrain, target: str) -> str:
    """Return a clause on the largest fault of `profile`. `target` is "camera" or "subject"."""
    if profile.distances[-1] < thresholds.MIN_CROSSING_DISTANCE:
        return f"the {target} does not travel far enough to cross the {terrain.kind}"
    scores = compute_terrain_scores(profile, terrain)
    change, final_height = scores.height_change, profile.heights[-1]
    motion = f"the {target} {'rises' if change > 0 else 'descends'} by {abs(change):.2f} camera heights"
    expected = EXPECTED_MOTIONS.get(terrain.kind, f"go {terrain.direction or 'up or down'} the {terrain.kind}")
    has_returned = abs(final_height) <= MAX_FINAL_HEIGHT_FRACTION * abs(change)
    if terrain.kind == "bridge":
        return f"{motion}, but it should {expected}"
    if not scores.direction:
        if abs(change) <= profile.level_tolerances[-1]:
            return f"the {target} stays level, but it should {expected}"
        return f"{motion}{' and returns' * int(has_returned)}, but it should {expected}"
    if scores.magnitude < scores.shape:
        height = f"{terrain.height:.2f}" if terrain.height else f"at least {thresholds.MIN_FEATURE_HEIGHT}"
        return f"{motion} on the {terrain.kind}, instead of {height}"
    if terrain.kind in HEIGHT_SIGNS and not has_returned:
        return f"{motion} on the {terrain.kind}, but does not come back {'down' if change > 0 else 'up'}"
    return f"the {target}'s height jumps or oscillates on the {terrain.kind}"
