"""Builds the cases of each start: a selected first frame with its labels, clip and manual cases."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from wmenv.cases import CAMERA_TASKS, Case
from wmenv.curation.clip_extraction import ExtractedClip
from wmenv.curation.labels import ClipLabel, build_prompt, get_label_values
from wmenv.curation.manual_cases import ManualCase
from wmenv.curation.previews import SegmentPreview
from wmenv.curation.sources import reserve_unique_name
from wmenv.programs import MEMORY_PROGRAMS
from wmenv.suites.sim import make_constant_action_program

DIFFICULTY_COUNT, MEMORY_PROGRAM_COUNT = 4, 8


class StartProvenance(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The provenance of a start, as stored in suite.json."""

    name: str
    source: str
    frames: tuple[int, int] | None = None
    """Indices of the clip's first and last frame in the source."""
    seconds: float | None = None
    """Duration of those frames in the source."""
    poses: str | None = None
    labels: Sequence[ClipLabel] = ()
    remarks: Sequence[str] = ()


@dataclass(frozen=True)
class StartFrame:
    preview: SegmentPreview
    labels: Sequence[ClipLabel] = ()
    manual_cases: Sequence[ManualCase] = ()
    clip: ExtractedClip | None = None

    @property
    def image(self) -> str:
        return f"frames/{self.preview.name}.png"

    @property
    def clip_name(self) -> str:
        return f"clips/{self.preview.name}.mp4"

    def to_provenance(self) -> StartProvenance:
        segment = self.preview.segment
        provenance = StartProvenance(name=segment.name, source=segment.source.display_path, labels=self.labels)
        if self.clip is None:
            return provenance
        (start, end), camera = segment.sample_times(2).tolist(), self.clip.camera
        return replace(
            provenance, frames=segment.span, seconds=round(end - start, 3), poses=camera.poses, remarks=camera.remarks
        )


def make_cases(starts: Sequence[StartFrame]) -> list[Case]:
    """Build all cases. A camera case has its clip's name, so `wmenv score` matches it; others append their task."""
    used_names = {start.preview.name.casefold() for start in starts}
    cases = [
        replace(
            case,
            prompt=case.prompt or build_prompt(start.labels),
            labels=get_label_values(start.labels),
            intrinsics=start.clip.camera.intrinsics if start.clip else None,
        )
        for index, start in enumerate(starts)
        for case in _iter_cases(start, index, used_names)
    ]
    return sorted(cases, key=lambda case: (CAMERA_TASKS.index(case.task or ""), case.ranking_column))


def _iter_cases(start: StartFrame, index: int, used_names: set[str]) -> Iterator[Case]:
    """Yield one start's cases. `index` cycles through the difficulties, and the actions of each difficulty."""
    name, image = start.preview.name, start.image
    cycle, level = divmod(index, DIFFICULTY_COUNT)
    control = make_constant_action_program(level + 1, cycle)
    memory = MEMORY_PROGRAMS[(index + index // MEMORY_PROGRAM_COUNT) % MEMORY_PROGRAM_COUNT + 1]
    control_id = reserve_unique_name(f"{name}-control", used_names)
    yield Case(id=control_id, image=image, program=control, task="control", group=f"control-{level + 1}")
    yield Case(id=reserve_unique_name(f"{name}-memory", used_names), image=image, program=memory, task="memory")
    if start.clip and start.clip.camera.program:
        yield Case(
            id=name, image=image, program=start.clip.camera.program, task="camera", reference_video=start.clip_name
        )
    for case in start.manual_cases:
        yield case.to_case(reserve_unique_name(f"{name}-{case.task}", used_names), image, start.preview.crop)
