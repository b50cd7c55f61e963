import numpy as np
import pytest

from wmenv import Program
from wmenv.cases import infer_task
from wmenv.errors import InputError
from wmenv.programs import MEMORY_PROGRAMS


@pytest.mark.parametrize("text", ["W+→:40 S:40", "w+right:40, s:40", " → + W : 40\tS:20 S:20 ", "W+→ S"])
def test_parse_accepts_equivalent_spellings(text):
    assert str(Program.parse(text)) == "W+→:40 S:40"


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "empty"), ("W:0", "above 0"), ("W:1.5", "'W:1.5'.*integer"), ("W:4 S", "'S' needs"), ("W:9999999", "limit")],
)
def test_parse_rejects_invalid_program(text, message):
    with pytest.raises(InputError, match=message):
        Program.parse(text)


@pytest.mark.parametrize(
    ("text", "task"),
    [
        ("W", "control"),
        ("none", "control"),
        ("W:10 D:10", "control"),
        ("W:10 D:10 S:10 A:10", "control"),
        ("D:48 A:73", "memory"),
        ("W:5 →:9 none:4 ←:3 S:8", "memory"),
    ],
)
def test_infer_task_classifies_round_trip_as_memory(text, task):
    assert infer_task(Program.parse(text)) == task


@pytest.mark.parametrize("number", MEMORY_PROGRAMS)
def test_memory_program_returns_to_initial_pose(number):
    poses = MEMORY_PROGRAMS[number].poses()
    assert len(poses) == 81
    assert np.abs(poses[40] - np.eye(4)).max() > 0.4
    assert poses[-1] == pytest.approx(np.eye(4))


def test_from_poses_preserves_trajectory():
    poses = Program.from_actions(np.random.default_rng(0).normal(size=(30, 6))).poses()
    program = Program.from_poses(poses)
    assert program.poses() == pytest.approx(poses)
    assert (program + program.inverse()).poses()[-1] == pytest.approx(np.eye(4))
    assert infer_task(program) == "camera"


@pytest.mark.parametrize("steps", [13, 48, 200])
def test_retime_to_preserves_trajectory_and_return(steps):
    program = Program.parse("→:60 ←:60").retime_to(steps)
    poses = program.poses()
    assert len(program) == steps
    assert poses[program.get_segments()[0].end_frame] == pytest.approx(Program.parse("→:60").poses()[-1])
    assert poses[-1] == pytest.approx(np.eye(4))


def test_stretch_to_preserves_proportions_and_segments():
    assert str(Program.parse("W:1 S:3").stretch_to(100)) == "W:25 S:75"
    with pytest.raises(InputError, match="too few"):
        Program.parse("W:1 S:100").stretch_to(10)
