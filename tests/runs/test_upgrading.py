"""A new version of wmenv loses no episode, makes none again, and never hides which version made them."""

import shutil
from pathlib import Path

import pytest

from support.factories import read_report_tables
from support.processes import list_episode_records, make_suite, snapshot_directory
from wmenv.runs import local_executor
from wmenv.worlds.registry import compute_model_digest

OUR_CODE = "wmenv's model code"
RELEASED = Path(__file__).parents[1] / "stored" / "format-1"


@pytest.fixture
def upgrade(monkeypatch):
    return lambda: monkeypatch.setattr(
        local_executor, "compute_model_digest", lambda *model: compute_model_digest(*model) | {OUR_CODE: "new"}
    )


def made(run):
    return {record: record.read_bytes() for record in list_episode_records(run)}


def test_a_run_of_ones_own_model_goes_on_and_says_so(cli, tmp_path, upgrade):
    command = [*make_suite(tmp_path, 2), "--out", run := tmp_path / "run"]
    assert "keeping" not in cli(*command, "--cases", 1).err
    before = made(run)
    upgrade()
    for call in (cli(*command), cli(*command)):
        assert (call.status, len(call.results)) == (0, 2)
        assert "keeping 1 episodes that another version of wmenv made" in call.err
    assert before.items() < made(run).items()
    cli("report", run, "--details", 0)
    assert read_report_tables(run / "report")["ranking"][0]["note"].endswith("made by 2 versions of wmenv")


def test_an_upgrade_excuses_no_other_change(cli, tmp_path, upgrade):
    command = [*make_suite(tmp_path, 1), "--out", tmp_path / "run", "--after-upgrade"]
    cli(*command)
    upgrade()
    with (tmp_path / "model" / "slide.py").open("a") as source:
        source.write("# edited")
    assert "another version of the model's source;" in cli(*command).err


def test_a_released_run_of_our_own_model_goes_on_only_when_asked(cli, tmp_path, upgrade):
    run, size = shutil.copytree(RELEASED, tmp_path / "run"), ("--set", "width=64", "--set", "height=48")
    command = ("run", "--model", "sim", "--suite", "demo", "--task", "control", "--cases", 1, *size, "--out", run)
    before = snapshot_directory(run)
    upgrade()
    call = cli(*command)
    assert (call.status, snapshot_directory(run)) == (2, before) and "add --after-upgrade" in call.err
    call = cli(*command, "--after-upgrade", "--metrics", "color_temperature")
    assert call.status == 0 and "keeping 1 episodes" in call.err
    assert before.items() < snapshot_directory(run).items()


def test_weights_that_an_older_version_overlooked_are_the_users_to_vouch_for(cli, tmp_path, monkeypatch):
    command = [*make_suite(tmp_path, 1), "--out", tmp_path / "run"]
    cli(*command)
    found = {OUR_CODE: "new", "the model's weights": "found"}
    monkeypatch.setattr(local_executor, "compute_model_digest", lambda *model: compute_model_digest(*model) | found)
    assert "kept no digest of the model's weights" in cli(*command).err
    assert cli(*command, "--after-upgrade").status == 0
