import subprocess
import sys

import pytest

import wmenv
from wmenv.errors import UnmeasurableError
from wmenv.evaluators.neural.weights import WEIGHTS_ENV_VAR, WeightsFile
from wmenv.results import NOT_REQUESTED_REASON

NEURAL = {
    "wmenv": ["image_quality", "motion_smoothness_lpips"],
    "iworld": ["image_quality", "motion_smoothness_lpips", "noise"],
}


@pytest.mark.parametrize("protocol", NEURAL)
def test_missing_extra_nulls_only_neural_metrics(protocol, make_pan, weights_directory, monkeypatch):
    for library in ("lpips", "piq", "pyiqa"):
        monkeypatch.setitem(sys.modules, library, None)
    frames = make_pan(9, 160, 120)
    default_result = wmenv.score(frames, "right", protocol=protocol)
    full_result = wmenv.score(frames, "right", protocol=protocol, metrics="all")
    assert default_result.score is not None
    assert (full_result.status, full_result.score) == (default_result.status, default_result.score)
    assert (full_result.metrics, full_result.fidelity) == (default_result.metrics, default_result.fidelity)
    for name in NEURAL[protocol]:
        assert full_result.metrics[name] is None
        assert "pip install 'wmenv[neural]'" in full_result.notes[name]
        assert default_result.notes[name] == NOT_REQUESTED_REASON


def test_note_names_missing_weights_file(torch, make_pan, weights_directory):
    pytest.importorskip("piq")
    result = wmenv.score(make_pan(3), protocol="iworld", metrics="noise,sharpness_retention")
    assert result.metrics["noise"] is None
    assert str(weights_directory / "brisque_svm_weights.pt") in result.notes["noise"]
    assert result.fidelity == {"sharpness_retention": "substitute: without the noise rule"}


def test_note_names_corrupt_weights_file(torch, make_pan, weights_directory):
    pytest.importorskip("piq")
    (weights_directory / "brisque_svm_weights.pt").write_text("<html>Not found</html>")
    note = wmenv.score(make_pan(3), protocol="iworld", metrics="noise").notes["noise"]
    assert "brisque_svm_weights.pt" in note and "replace the file" in note and "\n" not in note


def test_failed_download_error_names_file_and_variable():
    def fail_download():
        raise ConnectionError

    with pytest.raises(UnmeasurableError, match=f"the original as a.pt.* {WEIGHTS_ENV_VAR}"):
        WeightsFile("a.pt", "the original", fail_download).resolve_path(None)


@pytest.mark.slow
def test_default_metrics_do_not_import_torch():
    script = """
import sys, numpy, wmenv
frames = numpy.random.default_rng(0).integers(0, 256, (3, 48, 64, 3), numpy.uint8)
for protocol in ("wmenv", "iworld"):
    wmenv.score(frames, protocol=protocol)
print("torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


@pytest.mark.slow
def test_gpu_out_of_memory_nulls_only_neural_metric(torch, make_pan, musiq_weights, monkeypatch):
    def raise_out_of_memory(*images):
        raise torch.OutOfMemoryError

    monkeypatch.setattr("pyiqa.archs.musiq_arch.MUSIQ.forward", raise_out_of_memory)
    result = wmenv.score(make_pan(12, 160, 120), "right", metrics="default,image_quality")
    assert result.metrics == wmenv.score(make_pan(12, 160, 120), "right").metrics
    assert "out of memory" in result.notes["image_quality"]
