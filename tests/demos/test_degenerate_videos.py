"""The script that draws the README's picture. tests/evaluators checks the scores of its videos."""

import runpy
from itertools import islice
from pathlib import Path

import pytest
from PIL import Image

from support.degenerate import DEGENERATE_VIDEOS

SCRIPT = Path(__file__).parents[2] / "demos" / "degenerate_videos.py"


@pytest.mark.slow
def test_picture_has_the_computed_score(tmp_path, capsys):
    script = runpy.run_path(str(SCRIPT))
    assert set(script["FAULT_NAMES"]) <= set(DEGENERATE_VIDEOS)
    script["write_picture"](islice(script["generate_videos"](), 1, 2), tmp_path / "scores.jpg")
    name, _, score = capsys.readouterr().out.partition(",")[0].partition(": score ")
    assert name == "blank fill" and int(score) < 50
    assert Image.open(tmp_path / "scores.jpg").size == (1608, 240)
