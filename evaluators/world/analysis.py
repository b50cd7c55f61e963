"""The world measurements of one video, which share their keyframes and correspondences."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from wmenv.evaluators.world.anchors import compute_appearance_levels
from wmenv.evaluators.world.correspondence import Correspondence, match_consecutive_keyframes
from wmenv.evaluators.world.findings import FrameFinding
from wmenv.evaluators.world.keyframes import KeyframeSequence
from wmenv.evaluators.world.novelty import NovelViews, measure_novel_views
from wmenv.evaluators.world.overlays import exclude_overlays
from wmenv.evaluators.world.persistence import measure_persistence
from wmenv.evaluators.world.revisits import measure_revisits
from wmenv.evaluators.world.rigidity import measure_rigidity


@dataclass(frozen=True)
class WorldAnalysis:
    """Each attribute is computed when it is first read. A list of findings is in frame order."""

    sequence: KeyframeSequence
    measures: dict[str, Any] = field(default_factory=dict)
    """The findings as the metrics have aggregated them, by the name of the aggregating function."""

    @cached_property
    def rigidity(self) -> list[FrameFinding]:
        return list(measure_rigidity(self.sequence, self._scene_steps))

    @cached_property
    def persistence(self) -> tuple[list[FrameFinding], list[FrameFinding]]:
        """The findings on content that stays in view, and on content that comes back into it."""
        levels = compute_appearance_levels(self.sequence.keyframes)
        return (
            list(measure_persistence(self.sequence, self._scene_steps, levels)),
            list(measure_revisits(self.sequence, levels)),
        )

    @cached_property
    def novel_views(self) -> NovelViews:
        return measure_novel_views(self.sequence, self._steps)

    @cached_property
    def _steps(self) -> list[Correspondence]:
        return match_consecutive_keyframes(self.sequence)

    @cached_property
    def _scene_steps(self) -> list[Correspondence]:
        return exclude_overlays(self.sequence.keyframes, self._steps)
