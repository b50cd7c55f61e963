"""WorldMark's layout, with generated images. WMENV_WORLDMARK names a real checkout for the last test."""

import os
from collections import Counter

import cv2
import numpy as np
import pytest

from support.clips import save_video
from wmenv.errors import InputError
from wmenv.exchange.video_matching import match_videos
from wmenv.io.images import read_image
from wmenv.suites import load_suite, worldmark


@pytest.fixture
def checkout(tmp_path):
    rng, inputs = np.random.default_rng(0), tmp_path / "WorldMark" / "arena_inputs"
    for view in ("first", "third"):
        directory = inputs / f"{view}_view"
        (directory / "real").mkdir(parents=True)
        (directory / "real_intrinsics").mkdir()
        for index in range(2):
            image = cv2.resize(rng.integers(0, 256, (6, 8, 3), np.uint8), (64, 48))
            cv2.imwrite(str(directory / f"real/{index:03}.jpg"), image)
            np.save(directory / f"real_intrinsics/{index:03}_intrinsics.npy", np.float32([32, 36, 31.5, 23.5]))
        (directory / "real_action.txt").write_text("1, 7\n9")
        (directory / "prompt_real.txt").write_text(f"{view} zero\n{view} one\n")
    (inputs / "action_protocol.txt").write_text("Keys:  W=forward\n 1: W  (forward)\n 7: LR (a -> b)\n 9: WR (c)\n")
    return inputs.parent


def test_cases_have_programs_prompts_and_intrinsics(checkout):
    cases = load_suite(checkout)
    assert [(case.id, str(case.program), case.task, case.prompt) for case in cases[:4]] == [
        ("real_first_000_001", "W:320", "control", "first zero"),
        ("real_first_000_007", "←:320 →:320", "memory", "first zero"),
        ("real_first_001_009", "W:320 →:320", "control", "first one"),
        ("real_third_000_001", "W:320", "control", "third zero"),
    ]
    assert cases[0].intrinsics == (0.5, 0.75, 0.5, 0.5) and cases[0].labels == ("real", "first")
    assert load_suite(checkout / "arena_inputs") == cases


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("real_action.txt", "1, 8\n9", "line 1: '8' is not an id"),
        ("prompt_real.txt", "only one", "has 1 lines, but real_action.txt has 2"),
        ("real_intrinsics/001_intrinsics.npy", "text", "001_intrinsics.npy"),
        ("real/001.jpg", "version https://git-lfs", "001.jpg: not an image"),
    ],
)
def test_damaged_file_is_named(checkout, name, content, message):
    (checkout / "arena_inputs/first_view" / name).write_text(content)
    with pytest.raises(InputError, match=message):
        load_suite(checkout)


@pytest.mark.parametrize("directory", ["real/third/MINE", "MINE_third_real", "MINE"])
def test_videos_match_their_split_and_only_that_split_is_required(checkout, tmp_path, directory):
    cases = load_suite(checkout)
    save_video(tmp_path / "videos" / directory / "000_007.mp4", [read_image(cases[4].image)] * 2)
    submissions, _ = match_videos([tmp_path / "videos"], cases, cases, checkout)
    assert [(submission.model, submission.case.id, submission.failure is None) for submission in submissions] == [
        ("MINE", "real_third_000_001", False),
        ("MINE", "real_third_000_007", True),
        ("MINE", "real_third_001_009", False),
    ]


def test_program_is_inferred_only_inside_a_known_layout(tmp_path):
    assert str(worldmark.infer_program(tmp_path / "style/first/M/016_014.mp4")) == "A:320 D:320 A:320"
    assert worldmark.infer_program(tmp_path / "footage/016_014.mp4") is None
    assert worldmark.infer_program(tmp_path / "style/first/M/016_016.mp4") is None


@pytest.mark.skipif("WMENV_WORLDMARK" not in os.environ, reason="set WMENV_WORLDMARK to a checkout")
def test_real_checkout_agrees_with_the_built_in_programs(tmp_path):
    cases = load_suite(os.environ["WMENV_WORLDMARK"])
    assert Counter(len(case.program) for case in cases if case.labels == ("real", "first")) == {
        320: 57,
        640: 45,
        960: 23,
    }
    assert len(cases) == 500
    assert all(case.program == worldmark.infer_program(tmp_path / f"real/first/M/{case.id[-7:]}.mp4") for case in cases)
