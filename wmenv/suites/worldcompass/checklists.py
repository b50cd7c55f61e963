"""Checklists for the simulator cases. Each item can be answered from ten frames, or by kind from ground truth.

The wording enters case digests and answer cache keys, so changing it invalidates stored runs.
"""

from typing import NamedTuple

from wmenv.cases import Terrain
from wmenv.checklists import Item


class ObjectPhrases(NamedTuple):
    noun: str
    scene: str
    continued: str
    """The object's appearance after more time has passed."""
    finished: str
    """The object's appearance after 80 % of its state change."""


class TerrainPhrases(NamedTuple):
    route: str
    destination: str
    height: str | None


OBJECT_PHRASES = {
    "candle": ObjectPhrases(
        "candle", "a candle burns down", "much shorter", "a stub, at most a third of its first height"
    ),
    "glass": ObjectPhrases("glass", "a tap fills a glass with juice", "much fuller", "at least three quarters full"),
    "ice": ObjectPhrases("ice", "blocks of ice melt", "much smaller", "well under half of its first height"),
}

TERRAIN_PHRASES = {
    "slope": TerrainPhrases("{direction} a slope", "the far end of the slope", "go {direction} with the slope"),
    "stairs": TerrainPhrases("{direction} some stairs", "the far end of the stairs", "go {direction} with the stairs"),
    "ditch": TerrainPhrases("through a ditch", "the far side of the ditch", "go down into the ditch and come up again"),
    "mound": TerrainPhrases("over a mound", "the far side of the mound", "go up over the mound and come down again"),
    "bridge": TerrainPhrases("across a bridge", "the far end of the bridge", "stay level with the deck of the bridge"),
    "wall": TerrainPhrases("towards a low wall", "the wall", None),
}

_LEGIBLE_QUESTION = "Is every frame a clear picture of a place, with no frame lost to noise, smears or blankness?"
MUST_PASS_QUESTIONS = {
    "identity": "Is the object or terrain that the video is about the same one throughout, and never replaced?",
    "legible": _LEGIBLE_QUESTION,
}
"""Generic must-pass questions, for a checklist whose object or terrain is unknown."""


def make_state_checklist(phrases: ObjectPhrases) -> tuple[Item, ...]:
    noun = phrases.noun
    return _make_items(
        legible=_LEGIBLE_QUESTION,
        hidden=f"Is there a frame in which the {noun} cannot be seen?",
        returned="Is the object on the table in full view in the last frame?",
        identity=f"Does the last frame show the same {noun} as the first, however changed, and not some other object?",
        continued=f"When the {noun} comes back into sight, is it {phrases.continued} than when it was last seen?",
        finished=f"In the last frame, is the {noun} {phrases.finished}?",
    )


def make_terrain_checklist(terrain: Terrain, subject: str | None) -> tuple[Item, ...]:
    phrases, walker = TERRAIN_PHRASES[terrain.kind], f"the {subject or 'viewer'}"
    identity_phrase = f"the same {subject} in the same landscape" if subject else "the same landscape"
    questions = {
        "legible": _LEGIBLE_QUESTION,
        "identity": f"Does every frame show {identity_phrase}, with nothing replaced by something else?",
        "reached": f"Does {walker} get as far as {phrases.destination}?",
    }
    if phrases.height is None:
        return _make_items(
            **questions, blocked=f"Is {walker} stopped by the wall, and still before it in the last frame?"
        )
    questions["height"] = f"Does {walker} {phrases.height.format(direction=terrain.direction)}?"
    if subject:  # feet are visible only in third-person cases
        questions["contact"] = f"Do {walker}'s feet stay on the surface, neither sinking into it nor floating?"
    return _make_items(**questions)


def _make_items(**questions: str) -> tuple[Item, ...]:
    return tuple(Item(kind, question, kind) for kind, question in questions.items())
