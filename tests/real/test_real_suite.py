import pytest


@pytest.mark.slow
def test_real_clips_pass_camera_cases_curated_from_them(real_data, cli, tmp_path):
    assert cli("cases", real_data / "posed", "--out", tmp_path, "--size", "416x240").err.count("wmenv:") == 0
    results = cli("score", real_data / "posed", "--suite", tmp_path, "--task", "camera", "--json").results
    assert len(results) == len(list(real_data.glob("posed/*.mp4")))
    assert min(result["task_score"] for result in results) >= 80
