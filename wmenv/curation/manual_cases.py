"""The TOML file of `--written`: manual subject, state and terrain cases, and custom label values."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import msgspec

from wmenv.cases import Case, Subject, Terrain, TerrainKind
from wmenv.checklists import Item
from wmenv.curation.cropping import CropRegion
from wmenv.curation.labels import FACETS, LabelFacet, normalize_label
from wmenv.errors import InputError
from wmenv.io.text import read_text
from wmenv.programs import Program
from wmenv.suites.worldcompass.checklists import MUST_PASS_QUESTIONS, make_terrain_checklist


class ManualCase(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    start: str
    """The name of a photograph or clip."""
    task: Literal["subject", "state", "terrain"]
    program: str
    prompt: str
    subject_box: tuple[float, float, float, float] | None = None
    """Left, top, right and bottom, in pixels of the uncropped source."""
    terrain: TerrainKind | None = None
    direction: Literal["up", "down"] | None = None
    checklist: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        Program.parse(self.program)
        requirements = {
            "a subject_box": self.task == "subject" and not self.subject_box,
            "a checklist": self.task == "state" and not self.checklist,
            "a terrain": self.task == "terrain" and not self.terrain,
            "a direction, up or down": self.terrain in ("slope", "stairs") and not self.direction,
        }
        for requirement in (requirement for requirement, is_missing in requirements.items() if is_missing):
            raise ValueError(f"this {self.task} case needs {requirement}")

    def to_case(self, case_id: str, image: str, crop: CropRegion) -> Case:
        terrain = Terrain(kind=self.terrain, direction=self.direction) if self.terrain else None
        return Case(
            id=case_id,
            image=image,
            program=Program.parse(self.program),
            task=self.task,
            prompt=self.prompt,
            subject=self.to_subject(crop),
            terrain=terrain,
            checklist=self._build_checklist(terrain),
        )

    def to_subject(self, crop: CropRegion) -> Subject | None:
        if self.subject_box is None:
            return None
        left, top, right, bottom = self.subject_box
        x0, y0, x1, y1 = crop.left, crop.top, crop.left + crop.width, crop.top + crop.height
        if not (
            x0 < (left + right) / 2 < x1 and y0 < (top + bottom) / 2 < y1 and left + 1 < right and top + 1 < bottom
        ):
            region = f"the cropped region from ({x0}, {y0}) to ({x1}, {y1})"
            raise InputError(
                f"the subject_box of {self.start!r} must be left, top, right, bottom in pixels, in {region}"
            )
        x, y, width = (x0 + x1) / 2, (y0 + y1) / 2, crop.width
        left, top, right, bottom = max(left, x0) - x, max(top, y0) - y, min(right, x1) - x, min(bottom, y1) - y
        return Subject(box=(left / width, top / width, right / width, bottom / width))

    def build_screening_question(self) -> str:
        """Build the question that checks whether the first frame suits this case."""
        required_content = {
            "subject": "one clear subject, in full view, for the keys to steer",
            "state": "the object that is to change, in full view",
            "terrain": f"the {self.terrain} ahead, with a way to it",
        }
        return (
            f"A video is to start from this frame and show: {self.prompt} "
            f"Does the frame show {required_content[self.task]}?"
        )

    def _build_checklist(self, terrain: Terrain | None) -> tuple[Item, ...]:
        custom = [Item(f"item-{number}", question, self.task) for number, question in enumerate(self.checklist, 1)]
        if terrain and not custom:
            return make_terrain_checklist(terrain, "subject" if self.subject_box else None)
        return (*(Item(kind, question, kind) for kind, question in MUST_PASS_QUESTIONS.items() if custom), *custom)


class ManualCaseFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    case: tuple[ManualCase, ...] = ()
    labels: dict[str, tuple[str, ...]] = {}
    """Per facet, values that replace the built-in ones. An empty list disables the facet."""

    def build_facets(self) -> Mapping[str, LabelFacet]:
        facets = dict(FACETS)
        for name, values in self.labels.items():
            custom_facet = LabelFacet(f"Is the {name.replace('{', '{{').replace('}', '}}')} best called '{{}}'?", ())
            facets[name] = FACETS.get(name, custom_facet)._replace(
                values=tuple(dict.fromkeys(map(normalize_label, values)))
            )
        return facets


def read_manual_cases(path: Path) -> ManualCaseFile:
    try:
        return msgspec.convert(tomllib.loads(read_text(path)), ManualCaseFile)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {error}") from None
