"""The adapters against each model's own source. docs/contributing.md says how to populate WMENV_CHECKOUTS."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKS = sorted(Path(__file__).with_name("sources").glob("check_*.py"))


@pytest.mark.skipif("WMENV_CHECKOUTS" not in os.environ, reason="needs the models' checkouts")
@pytest.mark.parametrize("check", CHECKS, ids=lambda path: path.stem)
def test_adapter_matches_model_source(check, image_path):
    command = [sys.executable, check, os.environ["WMENV_CHECKOUTS"], image_path]
    process = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stderr[-3000:]
