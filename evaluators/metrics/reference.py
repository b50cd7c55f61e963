"""Metrics that compare a video with its ground truth: PSNR, SSIM and LPIPS."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from wmenv.evaluators.commands import Command
from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.metrics.base import Measure, Metric
from wmenv.evaluators.neural.lpips_distance import LpipsComparison
from wmenv.evaluators.perception.reference_comparison import MAX_PSNR, PixelComparison, ReferenceComparison


def _compute_psnr(evidence: Evidence) -> Measure:
    return _average_values(comparison := evidence.seen[PixelComparison], comparison.psnr)


def _compute_ssim(evidence: Evidence) -> Measure:
    return _average_values(comparison := evidence.seen[PixelComparison], comparison.ssim)


def _compute_lpips(evidence: Evidence) -> Measure:
    return _average_values(comparison := evidence.seen[LpipsComparison], comparison.get_distances())


def _average_values(comparison: ReferenceComparison, values: Sequence[float] | np.ndarray) -> Measure:
    """Average one value for each frame after the first, which is the model's input."""
    note = f"the reference was {', and '.join(comparison.adjustments.values())}" if comparison.adjustments else None
    return Measure(float(np.mean(values)), np.append(np.nan, values), note=note)


def _get_missing_requirement(command: Command) -> str | None:
    return "needs a reference video" if command.reference is None else None


_make_metric = partial(Metric, get_missing_requirement=_get_missing_requirement, category="reference")

PSNR = _make_metric(
    _compute_psnr,
    (PixelComparison,),
    label="PSNR (dB)",
    description="The mean peak signal-to-noise ratio between the frames and the reference video's.",
    value_range=(0, MAX_PSNR),
)
SSIM = _make_metric(
    _compute_ssim,
    (PixelComparison,),
    label="SSIM",
    description="The mean structural similarity between the frames and the reference video's.",
    value_range=(-1, 1),
)
LPIPS_DISTANCE = _make_metric(
    _compute_lpips,
    (LpipsComparison,),
    on_request=True,
    label="LPIPS",
    description="The mean LPIPS distance (VGG-16) between the frames and the reference video's.",
    value_range=(0, 2),
    higher_is_better=False,
)
