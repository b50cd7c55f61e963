"""`wmenv rate`, and its page in a real browser."""

import threading
import urllib.error
import urllib.request
from contextlib import contextmanager

import pytest
from selenium.webdriver import ActionChains, Keys

from support import processes
from support.browser import wait_for_text, wait_until
from wmenv.report.rating_server import RatingServer, load_identity
from wmenv.report.rating_session import RatingSession, select_episodes
from wmenv.report.ratings import read_ratings
from wmenv.report.run_loader import read_runs


@pytest.fixture
def ratings_file(tmp_path):
    return tmp_path / "ratings" / "ann.csv"


@pytest.fixture
def serve_ratings(real_run, ratings_file):
    """Return a context manager that serves the three episodes of one case on a thread."""

    @contextmanager
    def run_server():
        records = [model.records[0] for model in read_runs([real_run])[0]]
        identity = load_identity(ratings_file)
        session = RatingSession(records, ratings_file, "ann", identity.secret)
        session.check_writable()
        with RatingServer(session, identity, None) as server:
            threading.Thread(target=server.serve_forever, args=(0.02,)).start()
            try:
                yield server
            finally:
                server.shutdown()

    return run_server


@pytest.fixture
def page(browser):
    yield browser
    browser.get("about:blank")
    browser.get_log("browser")  # discards the errors from polling a stopped server


def submit_rating(page, value):
    wait_until(page, lambda: page.find_element("tag name", "video").get_property("videoWidth") == 208)
    for choice in page.find_elements("css selector", f"fieldset:enabled [value='{value}']"):
        choice.click()
    page.find_element("id", "save").click()


def read_qualities(file):
    return [rating.quality for rating in read_ratings(file)]


def test_select_episodes_shuffles_same_cases_per_rater(real_run):
    models, _ = read_runs([real_run])
    ann, bob = ([record.stored.directory for record in select_episodes(models, name, 3)] for name in ("ann", "bob"))
    assert len(ann) == 9 and ann != bob and sorted(ann) == sorted(bob)


@pytest.mark.parametrize("text", ["model,case,quality,remark\nsim,back,4,nice\n", "Week 3\nmodel,case,quality\n"])
def test_rate_does_not_overwrite_extra_content(cli, real_run, tmp_path, text):
    (tmp_path / "mine.csv").write_text(text)
    assert "would be lost" in cli("rate", real_run, "--rater", "ann", "--out", tmp_path / "mine.csv").err


def test_rate_detects_unwritable_output_before_rating(cli, real_run, tmp_path):
    (tmp_path / "file").touch()
    assert cli("rate", real_run, "--rater", "ann", "--out", tmp_path / "file" / "ann.csv").status == 2


def test_server_requires_token_and_exclusive_port(cli, real_run, serve_ratings, ratings_file):
    with serve_ratings() as server:
        with pytest.raises(urllib.error.HTTPError, match="404"):
            urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}/wrong-token/state")
        assert "is in use" in cli("rate", real_run, "--rater", "bob", "--out", ratings_file).err


@pytest.mark.slow
def test_rate_is_blind_and_supports_undo(page, cli, real_run, ratings_file):
    call = ("rate", real_run, "--rater", "ann", "--out", ratings_file, "--cases", 1)
    with processes.start_cli_process(*call) as process:
        try:
            page.get(process.stderr.readline().split()[-1])
            for value, expected in ((1, "2 videos remain"), (2, "1 video remains"), (3, "No videos remain")):
                submit_rating(page, value)
                wait_for_text(page, "#status", f"Saved. {expected}.")
                assert "sim" not in page.find_element("tag name", "main").get_attribute("outerHTML")
            page.find_element("id", "undo").click()
            wait_for_text(page, "h1", "Video 3 of 3")
            assert read_qualities(ratings_file) == [1, 2]
            wait_until(page, lambda: page.find_element("tag name", "video").get_property("videoWidth"))
            ActionChains(page).send_keys("55", Keys.ENTER).perform()
            wait_for_text(page, "h1", "All 3 ratings are saved")
            page.find_element("id", "finish").click()
            assert process.wait(30) == 0
        finally:
            process.kill()
    assert read_qualities(ratings_file) == [1, 2, 5]
    assert {rating.model for rating in read_ratings(ratings_file)} == {"sim", "sim-frozen", "sim-sluggish"}
    assert "no video left" in cli(*call).out


@pytest.mark.slow
def test_page_reports_unsaved_rating_and_survives_restart(page, serve_ratings, ratings_file):
    with serve_ratings() as server:
        page.get(server.url)
        submit_rating(page, 2)
        wait_for_text(page, "h1", "Video 2 of 3")
        wait_until(page, lambda: page.find_element("tag name", "video").get_property("videoWidth"))
    submit_rating(page, 4)
    wait_for_text(page, "#status", "Not saved: the server did not respond.")
    wait_for_text(page, "#connection", "No connection")
    with serve_ratings():
        page.find_element("id", "save").click()
        wait_for_text(page, "#status", "Saved. 1 video remains.")
    assert read_qualities(ratings_file) == [2, 4]


@pytest.mark.slow
def test_page_reports_write_failure_and_stale_tab(page, serve_ratings, ratings_file):
    with serve_ratings() as server:
        page.get(server.url)
        wait_for_text(page, "h1", "Video 1 of 3")
        moved_directory = ratings_file.parent.rename(ratings_file.parent.with_name("moved"))
        ratings_file.parent.touch()  # a file in the directory's place makes the write fail, even for root
        submit_rating(page, 4)
        wait_for_text(page, "#status", "Not saved: ")
        ratings_file.parent.unlink()
        moved_directory.rename(ratings_file.parent)

        server.session.save_rating(server.session.get_state()["episode"]["id"], {"quality": 1, "control": 2}, False)
        submit_rating(page, 4)
        wait_for_text(page, "#status", "Not saved: you already rated this video (quality 1, control 2).")
        assert read_qualities(ratings_file) == [1]
        page.find_element("id", "save").click()
        wait_for_text(page, "#status", "Saved. 2 videos remain.")
    assert read_qualities(ratings_file) == [4]
