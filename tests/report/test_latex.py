import re
import shutil
import subprocess

import pytest

from support.factories import make_case, write_fake_run
from wmenv.results import SegmentReport


@pytest.fixture
def tables_directory(cli, tmp_path):
    cases = [make_case(index, labels=[f"label {index}"]) for index in range(8)]
    for model, score, lag in (("fast", 40, 1), ("a_b & 5%", 90, 7)):
        segments = [SegmentReport("→", (0, 4), 30, 12, 1.0, lag)]
        write_fake_run(tmp_path, model, [score] * 8, cases, segments=segments, metrics={"memory_symmetry": 0.5})
    write_fake_run(tmp_path, "partial", [10], cases)
    assert cli("report", tmp_path, "--display-name", "fast=FastNet (ours)").status == 0
    return tmp_path / "report" / "tables"


def test_latex_has_model_rows_with_best_value_in_bold(tables_directory):
    lag = (tables_directory / "lag-by-key.tex").read_text()
    assert r"{Lag by key $\downarrow$}" in lag and r"Model & $\rightarrow$ \\" in lag
    assert r"FastNet (ours) & \textbf{1.0} \\" in lag and r"a\_b \& 5\% & 7.0 \\" in lag
    ranking = (tables_directory / "ranking.tex").read_text()
    assert r"Score $\uparrow$" in ranking and re.findall(r"\\textbf{(.*?)}", ranking) == ["90.0"]
    assert r"partial\textsuperscript{1}" in ranking and r"\textsuperscript{1}incomplete: 7 of its 8" in ranking
    assert (tables_directory / "metrics.tex").read_text().count(r"\textbf{0.500}") == 2


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex and booktabs")
def test_latex_compiles_within_text_width(tables_directory):
    inputs = "\n\n".join(rf"\input{{{file.name}}}" for file in sorted(tables_directory.glob("*.tex")))
    source = (
        rf"\documentclass{{article}}\usepackage{{booktabs}}\textwidth=5.5in\begin{{document}}{inputs}\end{{document}}"
    )
    (tables_directory / "paper.ltx").write_text(source)
    command = ["pdflatex", "-interaction=nonstopmode", "paper.ltx"]
    process = subprocess.run(command, cwd=tables_directory, capture_output=True, text=True, check=False)
    assert process.returncode == 0 and "Overfull" not in process.stdout, process.stdout
