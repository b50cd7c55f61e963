import numpy as np
import pytest

from wmenv.report.episode_plots import compute_plot_data


@pytest.mark.slow
def test_plot_data_uses_subject_trajectory_for_subject_case(cli, tmp_path):
    size = ("--set", "width=208", "--set", "height=120", "--metrics", "color_temperature")
    cli("run", "--model", "sim", *size, "--suite", "compass-sim", "--task", "subject", "--cases", 1, "--out", tmp_path)
    plot_data = compute_plot_data(tmp_path / "sim" / "subject-000")
    commanded, estimated = (
        np.array([plot_data[side]["right"][-1], plot_data[side]["forward"][-1]]) for side in ("commanded", "estimated")
    )
    assert (
        plot_data["target"] == "subject"
        and commanded @ estimated > 0.9 * np.linalg.norm(commanded) * np.linalg.norm(estimated) > 0
    )


def test_plot_data_falls_back_to_end_frames_without_revisit(real_run):
    plot_data = compute_plot_data(real_run / "sim-frozen" / "back")
    assert [[frame for frame, _ in pair] for pair in plot_data["pairs"]] == [[0, 40]]
    assert "never came back" in plot_data["pairs_error"]
