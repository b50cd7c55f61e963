import shutil
import sys
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

import wmenv
from support import clips
from wmenv.cases import TaskName
from wmenv.errors import InputError, UnmeasurableError
from wmenv.evaluators import custom_metrics
from wmenv.evaluators.assess import score_video
from wmenv.evaluators.commands import Command
from wmenv.evaluators.metrics.base import Measure, Metric
from wmenv.evaluators.protocols import Scoring
from wmenv.evaluators.tasks import TASKS
from wmenv.video import open_video

DEMO = Path(__file__).parents[2] / "demos" / "own_task.py"


def return_quarter(evidence):
    return 0.25


def raise_unmeasurable(evidence):
    raise UnmeasurableError("needs a depth sensor")


class WidthExtractor:
    def __init__(self):
        self.values = []

    def add(self, pyramid):
        self.values.append(pyramid.native.shape[1])


def measure_width(evidence):
    widths = np.array(evidence.seen[WidthExtractor].values) / 10_000
    return Measure(widths.mean(), curve=widths)


@pytest.mark.slow
def test_custom_metric_is_added_without_changing_score():
    result = wmenv.score(clips.get_recording("W:40").video, "W:40", metrics=["default", return_quarter])
    assert result.metrics == clips.get_result("W:40").metrics | {"return_quarter": 0.25}
    assert (result.score, result.protocol) == (clips.get_result("W:40").score, clips.get_result("W:40").protocol)


def test_task_in_table_is_selectable_by_name(monkeypatch):
    assert set(get_args(TaskName)) <= TASKS.keys()
    monkeypatch.setitem(TASKS, "steady", wmenv.Task("steady", ["brightness_consistency"], uses_gates=False))
    frames = [clips.get_frames("W:40")[0]] * 3
    result = wmenv.score(frames, "W", grade_by="steady", metrics="brightness_consistency")
    assert (result.task, result.score) == ("steady", 100)


def test_custom_extractor_receives_native_resolution_frames():
    frames = clips.get_frames("W:40")
    result = wmenv.score(frames, metrics=Metric(measure_width, (WidthExtractor,)))
    assert result.metrics["measure_width"] == frames.shape[2] / 10_000
    assert list(result.timeline.metrics) == ["measure_width"]


@pytest.mark.slow
def test_custom_task_combines_metrics_and_is_gated():
    task, frames = wmenv.Task("mine", ["brightness_consistency", return_quarter], min), clips.get_frames("W:40")
    result = wmenv.score(frames, "W", grade_by=task)
    assert (result.task, result.score) == ("mine", 25)
    assert result.protocol.startswith("mine/")
    pixels_only = wmenv.Task("bright", ["brightness_consistency"])
    frozen = wmenv.score([frames[0]] * 9, "W", grade_by=pixels_only, metrics="brightness_consistency")
    assert (frozen.status, frozen.score) == ("gated", 0)


@pytest.mark.parametrize(
    ("measure", "status", "score"),
    [(raise_unmeasurable, "unscored", None), ("checklist", "unscored", None), ("memory_symmetry", "scored", 0)],
)
def test_only_unmet_metric_counts_as_0(measure, status, score):
    result = wmenv.score(clips.get_frames("W:40")[:12], "W", grade_by=wmenv.Task("mine", [return_quarter, measure]))
    assert (result.status, result.score) == (status, score)


def test_round_trip_below_readable_threshold_is_unscored():
    result = wmenv.score(clips.get_frames("→:1 ←:1"), "→:1 ←:1")
    assert (result.status, result.score) == ("unscored", None)


def return_percent(evidence):
    return 80


def divide_by_zero(evidence):
    return 1 / 0


def checklist(evidence):  # deliberately has the name of a built-in metric
    return 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": return_percent}, "return_percent returned 80"),
        ({"metrics": divide_by_zero}, "divide_by_zero.*ZeroDivisionError"),
        ({"metrics": checklist}, "'checklist' is reserved"),
        ({"grade_by": wmenv.Task("start_image_matches", [return_quarter])}, "'start_image_matches' is reserved"),
        ({"metrics": [lambda evidence: 1]}, "invalid metric name '<lambda>'"),
        ({"metrics": return_quarter, "protocol": "iworld"}, "iworld protocol.*custom metric"),
        ({"grade_by": "memroy"}, "did you mean 'memory'.*file.py:Name"),
        ({"grade_by": f"{DEMO}:exposure"}, "is not a wmenv.Task"),
        ({"grade_by": wmenv.Task("mine", ["sharpnes"])}, "did you mean 'sharpness_retention'"),
        ({"grade_by": wmenv.Task("mine", [return_quarter] * 5, sum)}, "into 1.25"),
    ],
)
def test_invalid_metric_or_task_raises_input_error(options, message):
    with pytest.raises(InputError, match=message):
        wmenv.score(clips.get_frames("W:40")[:4], "W", **options)


@pytest.fixture
def metric_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "edited_constants.py").write_text("VALUE = 0.25")
    yield tmp_path / "edited_metric.py"
    for name in ("edited_constants", "edited_metric"):
        sys.modules.pop(name, None)


def compute_level(scoring):
    return score_video(open_video(np.zeros((2, 32, 32, 3), np.uint8)), Command(), scoring).metrics["level"]


@pytest.mark.parametrize(("file_name", "old_text"), [("edited_metric.py", "VALUE#"), ("edited_constants.py", "0.25")])
def test_edit_never_changes_values_under_an_earlier_digest(metric_file, file_name, old_text):
    metric_file.write_text("from edited_constants import VALUE\ndef level(evidence): return VALUE#")
    before = Scoring.choose(metrics=f"{metric_file}:level")
    (file := metric_file.with_name(file_name)).write_text(file.read_text().replace(old_text, "0.75"))
    after = Scoring.choose(metrics=f"{metric_file}:level")
    assert (compute_level(before), compute_level(after)) == (0.25, 0.75) and before.cache_key != after.cache_key
    custom_metrics._get_pinned_sources.cache_clear()  # as in a worker that starts after the edit
    with pytest.raises(InputError, match=f"{file_name} is missing or changed after scoring began"):
        compute_level(before)


def test_module_that_is_edited_before_its_lazy_import_is_rejected(metric_file):
    metric_file.write_text("def level(evidence):\n    from edited_constants import VALUE\n    return VALUE")
    scoring = Scoring.choose(metrics=f"{metric_file}:level")
    metric_file.with_name("edited_constants.py").write_text("VALUE = 0.75")
    for _ in range(2):
        with pytest.raises(InputError, match="changed after scoring began"):
            compute_level(scoring)


@pytest.mark.slow
def test_task_file_loads_in_workers_and_edit_changes_protocol(cli, tmp_path):
    task_path = Path(shutil.copy(DEMO, tmp_path / "my task.py"))
    run = ["run", "--model", "sim", "--set", "width=160", "--set", "height=96", "--suite", "demo", "--sample", 2]
    run += ["--out", tmp_path / "run", "--grade-by", f"{task_path}:lit", "--json"]
    before = cli(*run).results
    assert len(before) == 2
    for result in before:
        expected = 100 * np.sqrt(result["metrics"]["exposure"] * result["metrics"]["trajectory_accuracy"])
        assert (result["task"], result["score"]) == ("lit", pytest.approx(expected, abs=0.01))
    task_path.write_text(task_path.read_text().replace("view < 240", "view < 100"))
    after = cli("score", tmp_path / "run", "--grade-by", f"{task_path}:lit", "--json").results
    assert max(result["score"] for result in after) < min(result["score"] for result in before)
    assert after[0]["protocol"] != before[0]["protocol"]
    assert cli("report", tmp_path / "run", "--protocol", "lit").status == 0
