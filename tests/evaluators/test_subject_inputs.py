import shutil

import cv2
import numpy as np
import pytest

import wmenv
from support import clips
from wmenv.cases import Subject
from wmenv.errors import InputError
from wmenv.evaluators.perception.frame_pyramid import FramePyramid
from wmenv.evaluators.perception.subject.initial_mask import build_initial_mask
from wmenv.io.images import read_mask
from wmenv.video.masks import read_masks

EPISODE = "W:48", "subject:0"


@pytest.fixture
def video(tmp_path):
    (tmp_path / "walk.mp4").write_bytes(clips.get_recording(*EPISODE).video)
    return tmp_path / "walk.mp4"


@pytest.fixture
def masks(make_subject_masks):
    return make_subject_masks(*EPISODE)


def score_with_masks(video, masks, program="W"):
    np.save(video.with_suffix(".npy"), masks)
    return wmenv.score(video, program, masks=video.with_suffix(".npy"))


@pytest.mark.slow
def test_cli_accepts_box_or_mask_of_any_size(cli, video, get_subject_boxes, masks, tmp_path):
    cv2.imwrite(str(tmp_path / "mask, 1.png"), cv2.resize(masks[0].astype(np.uint8), None, fx=2, fy=2))
    for subject in (",".join(map(str, get_subject_boxes(*EPISODE)[0])), tmp_path / "mask, 1.png"):
        (result,) = cli("score", video, "--program", "W", "--subject", subject, "--json").results
        assert (result["task"], result["tracker"]) == ("subject", "wmenv-silhouettes/1")
        assert result["score"] > 85


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--subject", "1,2,30,40"], "needs a program"),
        (["--program", "W", "--subject", "1,2,3"], "X0,Y0,X1,Y1"),
        (["--program", "W", "--subject", "90,20,30,40"], "X0 < X1"),
        (["--program", "W", "--subject", "nan,2,30,40"], "X0 < X1"),
        (["--program", "W", "--subject", "500,20,600,90"], "too little of the first frame (416x240)"),
        (["--program", "W", "--subject", "0.4,0.2,0.6,0.9"], "too little"),
        (["--program", "W", "--subject", "0,0,416,240"], "100% of the first frame"),
        (["--program", "W", "--subject", "absent.png"], "absent.png: No such file"),
        (["--program", "W", "--terrain", "stair"], "did you mean 'stairs'"),
        (["--program", "W", "--terrain", "ditch:up"], "only slope and stairs"),
        (["--program", "W", "--terrain", "slope:-1"], "positive fraction"),
        (["--program", "W", "--tracker", "sam"], "did you mean 'sam2'"),
        (["--masks", "."], "--masks needs --program"),
    ],
)
def test_invalid_arguments_print_one_line_error(cli, video, arguments, cause):
    call = cli("score", video, *arguments)
    assert (call.status, call.out, call.err.count("\n")) == (2, "", 1)
    assert cause in call.err


def test_read_masks_is_consistent_across_formats(masks, tmp_path):
    masks = np.array([np.roll(masks[0], 8 * index, axis=1) for index in range(12)])
    (tmp_path / "images").mkdir()
    for index, mask in enumerate(masks):
        cv2.imwrite(str(tmp_path / "images" / f"{index}.png"), mask[..., None] * np.uint8([0, 0, 128]))
    np.savez(tmp_path / "odds.npz", masks=np.where(masks, 4.0, -9.0)[:, None], ids=[1])
    np.save(tmp_path / "flags.npy", masks)
    clips.save_video(tmp_path / "video.mp4", masks[..., None] * np.uint8([255, 255, 255]))
    for name in ("images", "odds.npz", "flags.npy", "video.mp4"):
        assert np.array_equal(list(read_masks(tmp_path / name)), masks), name
    cv2.imwrite(str(tmp_path / "cut-out.png"), masks[0][..., None] * np.uint8([0, 0, 0, 255]))
    assert np.array_equal(read_mask(tmp_path / "cut-out.png"), masks[0])


@pytest.mark.slow
def test_batch_marks_only_video_without_masks_unscored(cli, video, masks, tmp_path):
    shutil.copy(video, tmp_path / "other.mp4")
    np.savez(tmp_path / "walk.npz", masks)
    call = cli("score", tmp_path, "--program", "W", "--masks", tmp_path, "--json")
    without_masks, with_masks = call.results
    assert (call.status, without_masks["status"], without_masks["score"], with_masks["tracker"]) == (
        1,
        "unscored",
        None,
        "given",
    )
    assert with_masks["score"] > 85


@pytest.mark.parametrize(("count", "cause"), [(10, "10 masks, and the video has more"), (50, "50 masks, for 49")])
def test_mask_count_mismatch_raises_input_error(video, masks, count, cause):
    with pytest.raises(InputError, match=cause):
        score_with_masks(video, np.resize(masks, (count, 240, 416)))


def test_empty_first_mask_raises(video, masks):
    with pytest.raises(InputError, match="first mask"):
        score_with_masks(video, masks * (np.arange(49) > 0)[:, None, None])


@pytest.mark.slow
def test_subject_that_vanishes_with_its_mask_fails_intact(masks, tmp_path):
    frames = clips.get_frames(*EPISODE).copy()
    for frame, mask in zip(frames[20:], masks[20:], strict=True):
        frame[cv2.dilate(mask.astype(np.uint8), np.ones((9, 9), np.uint8)) > 0] = frame.mean(axis=(0, 1))
    video = clips.save_video(tmp_path / "vanishing.mp4", frames)
    assert not score_with_masks(video, masks * (np.arange(49) < 20)[:, None, None]).gates["intact"]


def test_jumping_mask_scores_0(masks, tmp_path):
    video = clips.save_video(tmp_path / "still.mp4", [clips.get_frames(*EPISODE)[0]] * 20)
    jumping = [np.roll(masks[0], 60 * (index // 7), axis=1) for index in range(20)]
    assert score_with_masks(video, jumping, "D").score == 0


@pytest.mark.slow
def test_vggt_poses_and_depth_replace_builtin_estimate(video, get_subject_boxes, tmp_path):
    truth = clips.get_recording(*EPISODE).truth
    x, y = np.meshgrid(np.arange(104) - 51.5, np.arange(60) - 29.5)
    downward_components = -np.dstack([x / 55.3, y / 55.3, np.ones_like(x)]) @ truth["up"]
    depth = np.where(
        downward_components > 0.05, -(truth["subject"][0] @ truth["up"]) / downward_components.clip(0.05), np.inf
    )
    left, top, right, bottom = np.rint(get_subject_boxes(*EPISODE)[0] / 4).astype(int)
    depth[top:bottom, left:right] = truth["subject"][0, 2]
    intrinsic = np.tile([[55.3, 0, 52], [0, 55.3, 30], [0, 0, 1]], (49, 1, 1))
    arrays = {"depth": np.tile(depth[..., None], (49, 1, 1, 1)), "intrinsic": intrinsic}
    for poses, program, min_score, max_score in ((truth["poses"], "W", 95, 100), (truth["poses"][::-1], "W", 0, 0)):
        np.savez(tmp_path / "vggt.npz", extrinsic=np.linalg.inv(poses)[:, :3], **arrays)
        result = wmenv.score(video, program, subject=get_subject_boxes(*EPISODE)[0], poses=tmp_path / "vggt.npz")
        assert result.estimator == "vggt"
        assert min_score <= result.score <= max_score
    np.savez(tmp_path / "vggt.npz", extrinsic=np.linalg.inv(truth["poses"]), depth=arrays["depth"][:5])
    with pytest.raises(InputError, match=r"depth has shape \(5, 60, 104, 1\)"):
        wmenv.score(video, "W", poses=tmp_path / "vggt.npz")


def test_initial_mask_accounts_for_side_crop():
    square = FramePyramid(np.zeros((100, 100, 3), np.uint8), (slice(None), slice(None)))
    region = build_initial_mask(Subject(box=(0, 0, 0.1, 0.2), aspect=2), square)
    assert cv2.boundingRect(region.astype(np.uint8)) == (50, 50, 20, 40)


@pytest.mark.slow
def test_masks_that_lose_visible_subject_are_unscored(video, masks):
    result = score_with_masks(video, masks * (np.arange(len(masks)) < 3)[:, None, None])
    assert (result.status, result.task_score) == ("unscored", None)
    assert "the masks lose the subject at frame 3" in result.notes["status"]


@pytest.mark.slow
def test_box_on_screen_overlay_scores_0():
    clip = clips.get_frames("W:40", "street:2").copy()
    for frame in clip:
        cv2.rectangle(frame, (150, 190), (176, 216), (0, 220, 0), cv2.FILLED)
        cv2.putText(frame, "W", (156, 210), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (0, 0, 0), 2)
    result = wmenv.score(clip, "W", subject=(148, 188, 178, 218))
    assert result.task_score == 0
    assert "overlay" in result.notes["moved"]
