"""Puts the tests for a fill that is derived from the first frame, or from noise, on one scale."""

from wmenv.evaluators.world.borders import BorderStrip
from wmenv.evaluators.world.continuity import measure_edge_continuation, measure_mirror_correlation
from wmenv.evaluators.world.copies import measure_copy_correlation
from wmenv.evaluators.world.edges import measure_edges
from wmenv.evaluators.world.grain import measure_grain
from wmenv.evaluators.world.images import ramp
from wmenv.evaluators.world.smears import measure_smear_gain

FILL_DEFECTS = (
    "{region} is a mirrored or tiled copy of the first frame",
    "{region} is a smear of the first frame's border",
    "{region} is filled with noise or distorted content",
    "{region} does not continue the scene across the first frame's border",
)
# Each pair is a value that at most one real border in ten reaches, and one that is typical of a fill.
COPY_CORRELATIONS, SMEAR_GAINS = (0.35, 0.75), (0.15, 0.55)
MIRROR_CORRELATIONS, EDGE_CONTINUATIONS = (0.3, 0.6), (-0.2, -0.9)
WAVINESSES = 0.1, 0.22
# A real shelf or blind can begin at the border and repeat its column. A smear also lacks detail, or is distorted or
# noisy, so this test need not reject it by itself.
SMEAR_WEIGHT = 0.6
# Real scenes can lose sparsity, have curved edges or end at the border, but seldom all three. A linear discriminant
# of synthetic fills against real frames gave the weights of curvature and continuation, relative to sparsity loss.
CURVATURE_WEIGHT, CONTINUATION_WEIGHT, DISTORTION_SCORES = 7.0, -0.6, (1.15, 2.1)


def measure_fill_evidence(strip: BorderStrip) -> tuple[float, float, float, float]:
    """Return the evidence for each of FILL_DEFECTS: 0 for a typical real scene, and up to 1 for a fill."""
    edges, continuation = measure_edges(strip), measure_edge_continuation(strip)
    distortion = edges.sparsity_loss + CURVATURE_WEIGHT * edges.curvature + CONTINUATION_WEIGHT * continuation
    noise = measure_grain(strip), ramp(distortion, *DISTORTION_SCORES), ramp(edges.waviness, *WAVINESSES)
    return (
        ramp(measure_copy_correlation(strip), *COPY_CORRELATIONS),
        SMEAR_WEIGHT * ramp(measure_smear_gain(strip), *SMEAR_GAINS),
        max(*noise, edges.turbulence),
        max(ramp(measure_mirror_correlation(strip), *MIRROR_CORRELATIONS), ramp(continuation, *EDGE_CONTINUATIONS)),
    )
