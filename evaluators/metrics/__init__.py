"""Registry of the default protocol's metrics. To add one, write its module and list it in METRICS."""

from wmenv.evaluators.evidence import Evidence
from wmenv.evaluators.metrics import reference, world
from wmenv.evaluators.metrics.base import Measure, Metric
from wmenv.evaluators.metrics.checklist import make_checklist_metric
from wmenv.evaluators.metrics.memory_symmetry import MEMORY_SYMMETRY
from wmenv.evaluators.metrics.motion_magnitude import MOTION_MAGNITUDE
from wmenv.evaluators.metrics.motion_smoothness import MOTION_SMOOTHNESS, average_over_odd_frames
from wmenv.evaluators.metrics.photometric import BRIGHTNESS_CONSISTENCY, COLOR_TEMPERATURE
from wmenv.evaluators.metrics.sharpness_retention import SHARPNESS_RETENTION
from wmenv.evaluators.metrics.subject_control import SUBJECT_CONTROL
from wmenv.evaluators.metrics.terrain_geometry import TERRAIN_GEOMETRY
from wmenv.evaluators.metrics.trajectory_accuracy import TRAJECTORY_ACCURACY
from wmenv.evaluators.metrics.trajectory_alignment import TRAJECTORY_ALIGNMENT
from wmenv.evaluators.metrics.trajectory_tolerance import TRAJECTORY_TOLERANCE
from wmenv.evaluators.neural.lpips_distance import LpipsExtractor
from wmenv.evaluators.neural.musiq import MusiqExtractor


def _compute_image_quality(evidence: Evidence) -> Measure:
    quality = evidence.seen[MusiqExtractor].get_scores()
    return Measure(quality.mean(), quality)


def _compute_lpips_smoothness(evidence: Evidence) -> Measure:
    extractor = evidence.seen[LpipsExtractor]
    return average_over_odd_frames(evidence, extractor, 1 - extractor.get_distances())


IMAGE_QUALITY = Metric(
    _compute_image_quality,
    (MusiqExtractor,),
    on_request=True,
    label="Image quality",
    category="image",
    description="The mean MUSIQ score of the frames.",
)
LPIPS_SMOOTHNESS = Metric(
    _compute_lpips_smoothness,
    (LpipsExtractor,),
    on_request=True,
    label="Motion smoothness (LPIPS)",
    category="image",
    description="One minus the LPIPS distance between a frame and its interpolation.",
)

METRICS = {
    "world_quality": world.WORLD_QUALITY,
    "geometric_consistency": world.GEOMETRIC_CONSISTENCY,
    "scene_persistence": world.SCENE_PERSISTENCE,
    "novel_view_quality": world.NOVEL_VIEW_QUALITY,
    "image_quality": IMAGE_QUALITY,
    "brightness_consistency": BRIGHTNESS_CONSISTENCY,
    "color_temperature": COLOR_TEMPERATURE,
    "sharpness_retention": SHARPNESS_RETENTION,
    "motion_smoothness": MOTION_SMOOTHNESS,
    "motion_smoothness_lpips": LPIPS_SMOOTHNESS,
    "trajectory_accuracy": TRAJECTORY_ACCURACY,
    "trajectory_tolerance": TRAJECTORY_TOLERANCE,
    "motion_magnitude": MOTION_MAGNITUDE,
    "memory_symmetry": MEMORY_SYMMETRY,
    "trajectory_alignment": TRAJECTORY_ALIGNMENT,
    "subject_control": SUBJECT_CONTROL,
    "terrain_geometry": TERRAIN_GEOMETRY,
    "checklist": make_checklist_metric(),
    "psnr": reference.PSNR,
    "ssim": reference.SSIM,
    "lpips": reference.LPIPS_DISTANCE,
}
