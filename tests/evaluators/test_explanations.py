import re

import numpy as np
import pytest

import wmenv
from support import clips
from wmenv.api.video_scoring import parse_terrain
from wmenv.checklists import Item
from wmenv.evaluators.camera_motion import CameraMotion
from wmenv.evaluators.metrics.terrain_geometry import HeightProfile
from wmenv.evaluators.motion_descriptions import describe_motion
from wmenv.evaluators.terrain_descriptions import describe_height_deviation

PROGRAM = "W:32"


class ItemJudge:
    """Answers no to the items in `failed_ids`."""

    name = "items"

    def __init__(self, failed_ids):
        self.failed_ids = failed_ids

    def answer(self, inquiry):
        return [item.make_answer(item.id not in self.failed_ids) for item in inquiry.items]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("W", "move forward"),
        ("S+A", "move backward-left"),
        ("W+→", "move forward and turn right"),
        ("rise+↓", "move up and tilt down"),
        ("roll-left", "roll left"),
        ("none", "stay still"),
    ],
)
def test_keys_are_described_in_words(keys, expected):
    assert describe_motion(CameraMotion.from_program(wmenv.Program.parse(keys)).steps[0]) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "expected"),
    [
        (
            "S",
            "The score is 0 because from frame 0 to 16 the camera moves forward, but the command is to move backward.",
        ),
        (
            "W:12 ←:4",
            "From frame 12 to 16 the camera moves forward, but the command is to turn left (trajectory accuracy",
        ),
    ],
)
def test_wrong_motion_is_named_with_its_frames(program, expected):
    assert wmenv.score(clips.get_frames(PROGRAM)[::2], program).explanation.startswith(expected)


def test_round_trip_is_not_described_as_standing_still():
    frames = clips.get_frames(PROGRAM)[[*range(0, 32, 4), *range(32, -1, -4)]]
    explanation = wmenv.score(frames, "→").explanation
    assert explanation.endswith("the camera moves forward and returns, but the command is to turn right.")


@pytest.mark.slow
def test_incomplete_return_says_how_far_remains():
    frames = clips.get_frames(PROGRAM)[[*range(0, 32, 4), *range(32, 15, -2)]]
    pattern = r"At frame 16 the camera should be back at the pose of frame 0, but it has (\d+)% of the way left to go"
    assert int(re.search(pattern, wmenv.score(frames, "W S").explanation)[1]) == pytest.approx(50, abs=6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("failed_ids", "expected"),
    [
        ("ab", 'The judge answers no to "Did it burn?" and to 1 more question (checklist 0.33).'),
        ("ac", 'The judge answers no to "Is it the same?", which must pass (checklist 0.00).'),
    ],
)
def test_checklist_loss_quotes_the_question(failed_ids, expected):
    items = [
        Item("a", "Did it burn?", "evolved"),
        Item("b", "Is it lit?", "evolved"),
        Item("c", "Is it the same?", "identity"),
    ]
    case = wmenv.Case(id="candle", scene="room:1", program=PROGRAM, task="state", checklist=items)
    assert wmenv.score(clips.get_frames(PROGRAM)[::4], case=case, judge=ItemJudge(failed_ids)).explanation == expected


@pytest.mark.parametrize(
    ("terrain", "heights", "expected"),
    [
        ("stairs:up", [0, 0.01], " stays level, but it should go up the stairs"),
        ("slope", [0, 0], " stays level, but it should go up or down the slope"),
        ("slope:up", [0, -0.3], " descends by 0.30 camera heights, but it should go up the slope"),
        ("slope:up", [0, 0.3, 0], " rises by 0.30 camera heights and returns, but it should go up the slope"),
        ("ditch", [0, 0.3, 0], " rises by 0.30 camera heights and returns, but it should go down through the ditch"),
        ("stairs:down:0.6", [0, -0.2], " descends by 0.20 camera heights on the stairs, instead of 0.60"),
        ("mound", [0, 0.1, 0], " rises by 0.10 camera heights on the mound, instead of at least 0.15"),
        ("mound", [0, 0.3, 0.3], " rises by 0.30 camera heights on the mound, but does not come back down"),
        ("stairs:up", [0, 0.3, 0, 0.3, 0, 0.3], "'s height jumps or oscillates on the stairs"),
        ("bridge", [0, -0.2, 0], " descends by 0.20 camera heights, but it should stay level on the bridge"),
    ],
)
def test_height_deviation_is_described_in_words(terrain, heights, expected):
    distances = np.linspace(0, 2, 21)
    profile = HeightProfile(distances, np.interp(distances, np.linspace(0, 2, len(heights)), heights))
    assert describe_height_deviation(profile, parse_terrain(terrain), "camera") == f"the camera{expected}"
