import cv2
import numpy as np
import pytest
from msgspec.structs import replace

import wmenv
from support import clips, degenerate
from support.degenerate import DEGENERATE_VIDEOS, LIVING_VIDEOS, PROGRAM
from wmenv.episodes import Recording
from wmenv.evaluators.assess import score_stored_episode
from wmenv.evaluators.gates.start_image import is_same_view
from wmenv.evaluators.protocols import Scoring
from wmenv.evaluators.world.anchors import FIXED_POINT_SCALE, make_anchor_map, sample_luma
from wmenv.simd import LANE_COUNT
from wmenv.suites import load_suite
from wmenv.video import ENCODER_OPTIONS, encode_video, open_video

WORLD_METRICS = ("geometric_consistency", "scene_persistence", "novel_view_quality")


@pytest.mark.slow
def test_faithful_video_keeps_its_task_score():
    result = clips.get_result(PROGRAM)
    assert min(result.metrics[name] for name in WORLD_METRICS) > 0.95
    assert result.score == pytest.approx(result.task_score * result.metrics["world_quality"], abs=0.01)
    assert set(WORLD_METRICS) <= set(result.timeline.metrics)


@pytest.mark.slow
def test_world_quality_needs_no_command():
    result = wmenv.score(clips.get_recording(PROGRAM).video)
    assert (result.score, result.task_score) == (None, None)
    assert result.metrics["world_quality"] == clips.get_result(PROGRAM).metrics["world_quality"]


def test_novel_view_quality_is_null_if_nothing_is_revealed():
    result = clips.get_result("W:40")
    assert result.metrics["novel_view_quality"] is None
    assert "reveals nothing" in result.notes["novel_view_quality"]
    assert result.score > 90


def test_score_includes_world_quality_when_only_the_task_metric_is_named():
    result = wmenv.score(clips.get_recording(PROGRAM).video, PROGRAM, metrics="trajectory_accuracy")
    assert result.score == clips.get_result(PROGRAM).score


@pytest.mark.slow
@pytest.mark.parametrize("name", DEGENERATE_VIDEOS)
def test_degenerate_video_loses_by_its_metric(name):
    metric, make_video = DEGENERATE_VIDEOS[name]
    result = wmenv.score(make_video(), PROGRAM)
    assert result.metrics[metric] < 0.5
    assert result.score < 50


def draw_key_icons(frames, rows, columns):
    frames = np.array(frames)
    for frame in frames:
        for top in rows:
            for left in columns:
                cv2.rectangle(frame, (left, top), (left + 24, top + 24), (40, 40, 40), cv2.FILLED)
                cv2.putText(frame, "W", (left + 4, top + 19), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 2)
    return frames


@pytest.mark.slow
def test_key_icons_do_not_lower_world_quality():
    frames = draw_key_icons(clips.get_frames("D:40"), (170, 200), (20, 50, 80, 310, 340, 370))
    assert wmenv.score(frames).metrics["world_quality"] > clips.get_result("D:40").metrics["world_quality"] - 0.03


@pytest.mark.slow
def test_static_pattern_does_not_hide_a_degenerate_world():
    frames = draw_key_icons(DEGENERATE_VIDEOS["cross-fade"][1](), range(5, 216, 70), range(5, 390, 70))
    assert wmenv.score(frames).metrics["world_quality"] < 0.5


@pytest.mark.parametrize("name", LIVING_VIDEOS)
def test_living_world_does_not_lose(name):
    assert wmenv.score(LIVING_VIDEOS[name](), PROGRAM).metrics["world_quality"] > 0.85


@pytest.mark.slow
def test_error_map_and_explanation_locate_a_replaced_region():
    frames = clips.get_frames("W:40").copy()
    for index, weight in enumerate(np.linspace(0, 1, 21), 20):
        other = clips.get_frames(PROGRAM, degenerate.OTHER_SCENE)[0, :, :130]
        frames[index, :, :130] = (1 - weight) * frames[index, :, :130] + weight * other
    measure = wmenv.measure_world(frames)["scene_persistence"]
    errors = np.nan_to_num(measure.error_maps[40].astype(float))
    assert errors[:, :60].mean() > 2 * errors[:, 80:].mean()
    assert np.nanmin(measure.curve[:18]) > 0.95 > measure.curve[40]
    assert "the left third of the scene" in wmenv.score(frames, "W").explanation


@pytest.mark.slow
def test_changed_scene_loses_on_revisit():
    remembered, forgotten = (clips.get_result("→:60 ←:60", model=model) for model in ("sim", "sim-amnesiac"))
    assert forgotten.metrics["scene_persistence"] < remembered.metrics["scene_persistence"] - 0.1


@pytest.mark.parametrize("size", [(16, 16), (400, 16), (16, 400), (64, 64)])
@pytest.mark.parametrize("frame_count", [2, 9])
def test_extreme_frame_sizes_give_a_value_or_a_reason(size, frame_count):
    frames = [cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in clips.get_frames(PROGRAM)[::5]]
    result = wmenv.score(frames[:frame_count])
    for name in (*WORLD_METRICS, "world_quality"):
        assert result.notes[name] if result.metrics[name] is None else 0 <= result.metrics[name] <= 1


@pytest.mark.slow
def test_small_motion_earns_proportionally_less():
    frames = clips.get_frames(PROGRAM)
    slow = wmenv.score(frames[np.arange(41) // 4][:21], "→:40")  # 3.75° in all, against a floor of 5°
    assert slow.metrics["motion_magnitude"] == pytest.approx(0.75, abs=0.08)
    assert wmenv.score(frames[:21], "→:40").metrics["motion_magnitude"] == 1


@pytest.mark.slow
def test_undershoot_costs_only_if_the_model_was_given_angles():
    case = wmenv.Case(id="pan", scene="room:1", program=PROGRAM)
    (result,) = wmenv.evaluate("sim-sluggish", [case]).results
    assert result.metrics["motion_magnitude"] == pytest.approx(1.25 * 17 / 40, abs=0.05)
    assert "instead of 30°" in result.explanation
    assert clips.get_result(PROGRAM, model="sim-sluggish").metrics["motion_magnitude"] == 1


@pytest.mark.slow
def test_untracked_frames_count_against_memory():
    frames = clips.get_frames("W:40 S:40").copy()
    frames[-10:] = np.random.default_rng(0).integers(0, 256, frames[-10:].shape)
    result = wmenv.score(frames, "W:40 S:40")
    assert result.metrics["memory_symmetry"] < 0.65
    assert result.score < 20


def compress_image(image):
    return next(iter(open_video(encode_video([image] * 2, 16, ENCODER_OPTIONS | {"crf": "38"}))))


@pytest.mark.parametrize(
    "transform",
    [
        lambda image: cv2.resize(image, (128, 128)),
        lambda image: image[:, 88:328],
        lambda image: image[30:230, 10:340],
        lambda image: cv2.copyMakeBorder(image, 60, 60, 0, 0, cv2.BORDER_CONSTANT),
        lambda image: cv2.copyMakeBorder(image, 0, 0, 200, 200, cv2.BORDER_REPLICATE),
        lambda image: cv2.convertScaleAbs(compress_image(cv2.blur(image, (3, 3))), alpha=1.1),
    ],
    ids=["stretched", "center crop", "off-center crop", "letterboxed", "extended", "lossy"],
)
def test_start_image_matches_after_a_models_preprocessing(transform):
    image, other = clips.get_frames(PROGRAM)[0], clips.get_frames("→:2", "room:2")[0]
    assert is_same_view(image, transform(image))
    assert not is_same_view(other, transform(image))


@pytest.mark.slow
def test_start_image_gate_fails_for_another_scene_and_for_a_cut(tmp_path):
    frames, other = clips.get_frames(PROGRAM), clips.get_frames(PROGRAM, degenerate.OTHER_SCENE)
    cv2.imwrite(path := str(tmp_path / "start.png"), frames[0, ..., ::-1])
    case = wmenv.Case(id="pan", image=path, program=PROGRAM)
    videos = frames, other, np.concatenate([frames[:1], other[1:]])
    results = [wmenv.score(video, case=case) for video in videos]
    assert [result.gates["start_image_matches"] for result in results] == [True, False, False]
    assert [result.score > 0 for result in results] == [True, False, False]
    assert "start_image_matches" not in clips.get_result(PROGRAM).gates


def test_memory_loop_cases_return_without_retracing():
    for case in load_suite("memory-loops", 8):
        assert np.allclose(case.program.poses()[-1], np.eye(4), atol=1e-6)
        assert not case.program.is_round_trip()


@pytest.mark.slow
def test_frames_played_backward_do_not_answer_a_loop():
    case = load_suite("memory-loops", 1)[0]
    frames = clips.get_frames(str(case.program), case.scene)
    assert wmenv.score(frames, case=case).score > 90
    assert wmenv.score(np.concatenate([frames[:60], frames[60::-1]]), case=case).score < 55


@pytest.mark.slow
def test_imported_episode_keeps_its_start_image(tmp_path):
    image = tmp_path / "start.png"
    cv2.imwrite(str(image), clips.get_frames("→:2", "room:2")[0])
    recording = clips.get_recording(PROGRAM)
    episode = replace(recording.episode, case=wmenv.Case(id="pan", image=image, program=PROGRAM), imported=True)
    Recording(episode, recording.video).save_to(tmp_path)
    image.unlink()
    assert score_stored_episode(tmp_path, Scoring.choose()).gates["start_image_matches"] is False


@pytest.mark.parametrize(("position", "expected"), [(np.nan, 10), (-np.inf, 10), (np.inf, 40)])
def test_non_finite_anchor_samples_a_corner_of_its_keyframe(position, expected):
    anchors, levels = make_anchor_map((2, 2), 0), np.empty((1, 2, 2, LANE_COUNT), np.int16)
    anchors[..., :2], levels[0] = position, FIXED_POINT_SCALE * np.array([[10, 20], [30, 40]])[..., None]
    assert sample_luma(anchors, levels, 0)[1] == pytest.approx(np.full((2, 2), expected), abs=0.1)
