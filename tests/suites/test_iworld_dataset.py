import shutil

import cv2
import numpy as np
import pytest

import wmenv
from wmenv.camera_files.realestate10k import write_camera
from wmenv.errors import InputError
from wmenv.evaluators.commands import Command
from wmenv.evaluators.iworld.trajectory_metrics import get_camera_file_matrices
from wmenv.geometry import Intrinsics, compose_poses, invert_poses
from wmenv.programs import MEMORY_PROGRAMS, Program
from wmenv.suites import load_suite

METADATA = """sample_id,task,first_frame_path,control_txt_path,level,translation,rotation,memory_id,dataset,prompt
a,Diff,assets/é.png,camera_2_1_3.txt,,,,,KITTI,"A road, wet"
a,diff,assets\\é.png,,2.0,1.0,3.0,,KITTI,
,Mem,assets/é.png,,,,,7.0,TUM,
b,Diff,assets/é.png,camera_trajectories/inference_txt/camera_1_5_0.txt,,,,,,
"""
TRAJECTORY = Program.parse("W+→:12 D:12").poses()
WORLD_OFFSET = compose_poses(np.array([5.0, -3, 2]), np.array([0.3, 1.0, -0.2]))


@pytest.fixture
def dataset_root(tmp_path):
    metadata_directory, cameras = tmp_path / "dataset" / "all_pack", tmp_path / "camera_trajectories"
    for directory in (metadata_directory / "assets", cameras / "inference_txt", cameras / "source_camera_txt"):
        directory.mkdir(parents=True)
    (metadata_directory / "assets" / "é.png").write_bytes(cv2.imencode(".png", np.zeros((48, 64, 3), np.uint8))[1])
    (metadata_directory / "metadata.csv").write_text(METADATA, encoding="utf-8")
    write_camera(cameras / "inference_txt" / "camera_2_1_3.txt", Program.parse("W+→:80").poses())
    sources = cameras / "source_camera_txt"
    write_camera(sources / "plain.txt", WORLD_OFFSET @ TRAJECTORY, Intrinsics(0.6, 0.8, 0.45, 0.5))
    write_camera(
        sources / "mirrored.txt", np.diag([1, -1, 1, 1]) @ WORLD_OFFSET @ TRAJECTORY, Intrinsics(0.6, 0.8, 0.7, 1e-4)
    )
    rows = invert_poses(WORLD_OFFSET @ TRAJECTORY)
    np.savetxt(sources / "scrambled.txt", np.hstack([np.ones((25, 7)), rows[:, :3, :3].reshape(-1, 9), rows[:, :3, 3]]))
    np.savetxt(sources / "invalid.txt", np.ones((25, 19)))
    names = ("plain", "mirrored", "scrambled", "invalid", "absent")
    table = ["task,first_frame_path,source_camera_txt_path", *(f"CameraFollowing,assets/é.png,{n}.txt" for n in names)]
    (metadata_directory / "camera_following_metadata.csv").write_text("\n".join(table), encoding="utf-8")
    return tmp_path


def load_cases_by_id(directory):
    return {case.id: case for case in load_suite(directory)}


def test_cases_have_official_video_names_and_commands(dataset_root):
    cases = load_suite(dataset_root)
    assert [(case.id, case.ranking_column, str(case.program), case.labels) for case in cases[:4]] == [
        ("a_camera_2_1_3", "control-2", "W+→:80", ("KITTI",)),
        ("a-2_camera_2_1_3", "control-2", "W+→:80", ("KITTI",)),
        ("é_memory_7", "memory", "←:40 →:40", ("TUM",)),
        ("b_camera_1_5_0", "control-2", "W+A:80", ()),
    ]
    assert (cases[0].prompt, cases[0].reference, cases[2].program) == ("A road, wet", None, MEMORY_PROGRAMS[7])
    assert load_suite(dataset_root / "dataset" / "all_pack") == cases


@pytest.mark.parametrize(("name", "principal_point"), [("plain", (0.45, 0.5)), ("mirrored", (0.5, 0.5))])
def test_reference_is_repaired_when_unambiguous(dataset_root, name, principal_point):
    case = load_cases_by_id(dataset_root)[name]
    assert np.allclose(case.program.poses(), TRAJECTORY, atol=1e-4)
    assert case.intrinsics == Intrinsics(0.6, 0.8, *principal_point)


@pytest.mark.slow
def test_invalid_reference_is_not_run_and_repaired_one_is_exported(cli, dataset_root, tmp_path):
    texture = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    (dataset_root / "dataset/all_pack/assets/é.png").write_bytes(cv2.imencode(".png", texture)[1])
    call = cli(
        "run", "--model", "photo", "--suite", dataset_root, "--task", "camera", "--out", tmp_path / "run", "--json"
    )
    causes = {result["case"]: result["notes"]["status"] for result in call.results if result["score"] is None}
    assert "is not a rotation" in causes["invalid"] and "IWORLD_BENCH_ROOT" in causes["absent"]
    assert "5 cases (camera 5), of which 2 cannot be scored, out of 9" in call.err
    assert (call.status, len(list(tmp_path.glob("run/photo/*/video.mp4")))) == (1, 3)
    assert set(causes) == {"invalid", "absent"}

    cli("export", tmp_path / "run", "--out", tmp_path / "official", "--metrics", "trajectory_tolerance")
    directory = tmp_path / "official/photo/CameraFollowing"
    [report] = directory.glob("reports/video_Trajectory_NPZ_Sim*.csv")
    assert "scrambled.npz" in report.read_text()
    stored = np.loadtxt(dataset_root / "camera_trajectories/source_camera_txt/scrambled.txt")[:, 7:].reshape(-1, 3, 4)
    assert np.allclose(np.load(directory / "source_reference_npz/scrambled.npz")["data"], stored * [1, -1, -1, 1])


def test_rotation_first_file_is_run_repaired_and_scored_as_stored(dataset_root):
    case, frames = load_cases_by_id(dataset_root)["scrambled"], np.zeros((25, 32, 32, 3), np.uint8)
    assert np.allclose(case.program.poses(), TRAJECTORY, atol=1e-4)
    result = wmenv.score(frames, case=case, protocol="iworld", metrics="trajectory_tolerance", poses=TRAJECTORY)
    # From the release's _calculate_trajectory_similarity_between_npz.
    assert result.metrics["trajectory_tolerance"] == pytest.approx(0.470094, abs=1e-6)
    result = wmenv.score(frames, case=case)
    assert (result.status, result.score) == ("unscored", None) and "--protocol iworld" in result.notes["status"]


def test_iworld_protocol_recovers_stored_matrices_far_from_origin(dataset_root):
    stored = invert_poses(WORLD_OFFSET @ TRAJECTORY)[:, :3].round(6) + np.array([0, 0, 0, 20_000])
    rows = np.hstack([np.ones((25, 7)), stored.reshape(-1, 12)])
    np.savetxt(dataset_root / "camera_trajectories/source_camera_txt/plain.txt", rows)
    command = Command.from_case(load_cases_by_id(dataset_root)["plain"])
    np.testing.assert_allclose(get_camera_file_matrices(command), stored, rtol=0, atol=1e-7)


def test_camera_files_are_found_in_separate_checkout(dataset_root, tmp_path_factory, monkeypatch):
    expected, checkout = load_cases_by_id(dataset_root), tmp_path_factory.mktemp("checkout")
    shutil.move(dataset_root / "camera_trajectories", checkout)
    assert (
        load_cases_by_id(dataset_root)["a_camera_2_1_3"] == expected["a_camera_2_1_3"]
        and load_cases_by_id(dataset_root)["plain"].flaw
    )
    monkeypatch.setenv("IWORLD_BENCH_ROOT", str(checkout))
    assert load_cases_by_id(dataset_root) == expected


def test_control_file_contradicting_its_name_is_invalid(dataset_root):
    write_camera(dataset_root / "camera_trajectories/inference_txt/camera_2_1_3.txt", Program.parse("W+←:80").poses())
    assert "does not move the way that its name says" in load_cases_by_id(dataset_root)["a_camera_2_1_3"].flaw


def test_iworld_protocol_uses_reference_in_original_world_frame(dataset_root):
    frames, file = np.zeros((25, 32, 32, 3), np.uint8), dataset_root / "camera_trajectories/source_camera_txt/plain.txt"
    options = {"protocol": "iworld", "metrics": "trajectory_tolerance", "poses": TRAJECTORY}
    by_case = wmenv.score(frames, case=load_cases_by_id(dataset_root)["plain"], **options)
    assert by_case.metrics == wmenv.score(frames, camera=file, **options).metrics
    assert by_case.metrics != wmenv.score(frames, camera=TRAJECTORY, **options).metrics


@pytest.mark.parametrize(
    "transform",
    [
        lambda text: text.replace("\n", "\r\n") + ",,,,,,,,,\r\n",
        lambda text: "iWorld cases\n\n" + text.replace(",", ";").replace("road;", "road,").replace(".0", ",0"),
        lambda text: text.replace("first_frame_path", " First Frame Path ").replace(".0", ".00E+00"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_spreadsheet_table_variants_give_same_cases(dataset_root, transform, encoding):
    expected = load_suite(dataset_root)
    (dataset_root / "dataset/all_pack/metadata.csv").write_bytes(transform(METADATA).encode(encoding))
    assert load_suite(dataset_root) == expected


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("a,Diff,assets", "a,Diff,../assets", "line 2: the path .* outside the suite directory"),
        ("first_frame_path", "picture", "no column named first_frame_path"),
        ("7.0", "seven", "line 4: memory_id is 'seven'"),
        ("b,Diff", "b,Dif", "line 5: the task is 'dif'"),
        ('"A road, wet"', "A road, wet", "line 2: 11 cells under 10 columns"),
    ],
)
def test_invalid_table_error_names_line_and_cause(dataset_root, old, new, cause):
    (dataset_root / "dataset/all_pack/metadata.csv").write_text(METADATA.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=cause):
        load_suite(dataset_root)


def test_released_camera_files_of_both_revisions_load(real_data, dataset_root, monkeypatch):
    shutil.rmtree(dataset_root / "camera_trajectories")
    monkeypatch.setenv("IWORLD_BENCH_ROOT", str(files := real_data.parent / "iworld"))
    rows = ["sample_id,task,first_frame_path,camera_path"]
    for task, kind in (("Diff", "inference_txt"), ("CameraFollowing", "source_camera_txt")):
        rows += [f"s,{task},assets/é.png,{file.name}" for file in sorted((files / kind).iterdir())]
    (dataset_root / "dataset/all_pack/metadata.csv").write_text("\n".join(rows), encoding="utf-8")
    (dataset_root / "dataset/all_pack/camera_following_metadata.csv").unlink()
    cases = load_suite(dataset_root)
    assert not any(case.flaw for case in cases)
    assert [case.id.split("_")[0] for case in cases if case.raw_reference] == ["7scenes", "7scenes", "TartanAir"]
    assert sum(case.reference is not None for case in cases if case.task != "camera") == 8
