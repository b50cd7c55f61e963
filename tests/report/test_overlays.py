import pytest

from support import clips
from support.browser import wait_for_text, wait_until

PROGRAM = "W:32"


@pytest.mark.slow
def test_run_of_two_directories_is_reported_with_overlays(cli, browser, tmp_path):
    clips.save_video(tmp_path / "ours/walk.mp4", clips.get_frames(PROGRAM)[::4])
    clips.save_video(tmp_path / "theirs/walk.mp4", clips.get_frames(PROGRAM)[::-8])
    (tmp_path / "theirs/broken.mp4").write_bytes(b"not a video")
    options = "--program", "W", "--out", tmp_path / "run", "--json", "--workers", 1
    results = cli("score", tmp_path / "ours", tmp_path / "theirs", *options).results
    assert [result["status"] for result in results] == ["scored", "failed", "gated"]
    assert cli("report", tmp_path / "run", "--details", 0, "--overlays", 1, "--workers", 1).status == 0
    browser.get((tmp_path / "run/report/index.html").as_uri() + "#side-by-side")
    wait_for_text(browser, "#overlay-option", "Overlay")
    browser.find_element("name", "overlay").click()
    script = "return [...document.querySelectorAll('#panes video')].map(video => video.videoWidth)"
    wait_until(browser, lambda: browser.execute_script(script) == [1280, 1280])
