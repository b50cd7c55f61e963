"""The report page in a real browser, opened as a file:// URL."""

import shutil

import av
import pytest
from selenium.webdriver.support.ui import Select

from support.browser import wait_for_text, wait_until
from support.factories import make_case, write_fake_run
from wmenv.api.path_scoring import find_videos
from wmenv.cli import main
from wmenv.report.media import transcode_for_browser
from wmenv.video import encode_video, open_video


@pytest.fixture(scope="module")
def moved_report(real_run, tmp_path_factory):
    """The report of a copy of `real_run` in which sim/back has half the frame rate."""
    run = shutil.copytree(real_run, tmp_path_factory.mktemp("copy") / "run")
    video = open_video(run / "sim" / "back" / "video.mp4")
    (run / "sim" / "back" / "video.mp4").write_bytes(encode_video(list(video), video.fps / 2))
    assert main(["score", str(run / "sim" / "back")]) == 0
    assert main(["report", str(run), "--details", "all"]) == 0
    return shutil.move(run / "report", tmp_path_factory.mktemp("elsewhere") / "a #1 report")


def filter_cards(browser, count, **filters):
    for name, text in filters.items():
        field = browser.find_element("name", name)
        Select(field).select_by_visible_text(text) if field.tag_name == "select" else field.send_keys(text)
    wait_until(browser, lambda: len(browser.find_elements("tag name", "article")) == count)
    return browser.find_elements("tag name", "article")


@pytest.mark.slow
def test_page_lists_worst_episodes_first_with_reasons(browser, moved_report):
    browser.get((moved_report / "index.html").as_uri())
    first = filter_cards(browser, 10)[0]
    assert "sim-frozen" in first.text and "the camera did not move" in first.text and "gated: moved" in first.text
    browser.find_element("id", "more").click()
    scores = [float(card.find_element("tag name", "strong").text) for card in filter_cards(browser, 12)]
    assert scores == sorted(scores) and scores[-1] > 90
    assert browser.get_log("browser") == []


@pytest.mark.slow
def test_card_shows_video_plots_and_memory_pairs(browser, moved_report):
    browser.get((moved_report / "index.html").as_uri())
    (card,) = filter_cards(browser, 1, model="sim", task="memory")
    browser.execute_script("arguments[0].scrollIntoView()", card)
    wait_until(browser, lambda: card.find_element("tag name", "video").get_property("videoWidth") == 208)
    wait_until(browser, lambda: "Frame 0, revisited at frame 40" in card.text)
    assert [image.get_property("naturalWidth") for image in card.find_elements("tag name", "img")] == [208] * 6
    assert "Sharpness retention" in card.text and "</script><img src=x onerror=alert(1)>" in card.text
    assert "× world quality " in card.text
    rotation_plot = card.find_element("css selector", "svg[aria-label=Rotation]")
    commanded, estimated = (line.rect for line in rotation_plot.find_elements("class name", "line")[:2])
    assert commanded["height"] > 80 and estimated["height"] == pytest.approx(commanded["height"], rel=0.15)
    assert browser.get_log("browser") == []


@pytest.mark.slow
def test_card_escapes_judge_answers(browser, moved_report):
    browser.get((moved_report / "index.html").as_uri())
    (card,) = filter_cards(browser, 1, model="sim", search="ASKED")
    assert "Is it <i>there</i>? evolved no <b>not</b> that I saw" in card.text and "doubter" in card.text


@pytest.mark.slow
def test_page_loads_later_batches_on_demand(browser, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("wmenv.report.episode_cards.BATCH_SIZE", 4)
    write_fake_run(tmp_path, "<s>m</s>", list(range(30)))
    cli("report", tmp_path)
    browser.get((tmp_path / "report" / "index.html").as_uri())
    assert "<s>m</s> case-29" in " ".join(filter_cards(browser, 1, search="case-29")[0].text.split())
    assert browser.find_elements("tag name", "s") == []


def get_card_titles(browser, count):
    return [card.find_element("tag name", "h3").text.split("\n")[1:3] for card in filter_cards(browser, count)]


@pytest.fixture
def fake_page(cli, tmp_path):
    cases = [make_case(0, program="→:60"), make_case(1, prompt="A red barn"), make_case(2)]
    gated = {"status": "gated", "score": 0, "gates": {"intact": False}, "notes": {"intact": "it fades"}}
    write_fake_run(tmp_path, "sim-amnesiac", [10, 20, gated], cases)
    write_fake_run(tmp_path, "a&b #1", [40, 50, {"score": 60, "explanation": "The left third melts."}], cases)
    cli("report", tmp_path)
    return (tmp_path / "report" / "index.html").as_uri()


@pytest.mark.slow
def test_url_keeps_view_across_reload_and_back(browser, fake_page):
    browser.get(fake_page)
    filter_cards(browser, 3, model="a&b #1", order="Best first")
    filter_cards(browser, 1, search="barn")
    browser.refresh()
    assert get_card_titles(browser, 1) == [["a&b #1", "case-1"]]
    browser.back()
    assert [case for _, case in get_card_titles(browser, 3)] == ["case-2", "case-1", "case-0"]
    assert browser.find_element("name", "search").get_property("value") == ""
    browser.get(browser.find_element("link text", "Link").get_property("href"))
    assert get_card_titles(browser, 1) == [["a&b #1", "case-2"]]


@pytest.mark.slow
def test_search_matches_card_text_and_can_be_cleared(browser, fake_page):
    for query, count in {"→:60": 2, "amnesiac": 3, "intact": 1, "third MELTS": 1, "absent": 0}.items():
        browser.get(f"{fake_page}?search={query}")
        wait_for_text(browser, "#count", f"{count} of 6")
    wait_for_text(browser, "#no-match", "No episode matches")
    browser.find_element("id", "clear").click()
    wait_for_text(browser, "#count", "6 of 6")


@pytest.mark.slow
def test_player_keeps_videos_of_different_duration_in_step(browser, moved_report):
    browser.get((moved_report / "index.html").as_uri() + "?pair=back&left=sim&right=sim-sluggish#side-by-side")

    def get_values(expression):
        return browser.execute_script(f"return [...document.querySelectorAll('#panes video')].map(v => {expression})")

    wait_until(browser, lambda: (durations := get_values("v.duration || 0"))[0] > 1.9 * durations[1] > 0)
    browser.find_element("id", "play").click()
    position = "v.currentTime / v.duration"
    wait_until(browser, lambda: (values := get_values(position))[0] > 0.3 and abs(values[0] - values[1]) < 0.03)
    browser.find_element("id", "position").click()
    assert get_values("v.paused") == [True, True] and get_values(position) == pytest.approx([0.5, 0.5], abs=0.02)
    assert browser.get_log("browser") == []


@pytest.mark.slow
def test_phone_layout_keeps_labels_legible_and_first_column_visible(browser, moved_report):
    metrics = {"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    try:
        browser.get((moved_report / "index.html").as_uri())
        filter_cards(browser, 10)
        assert browser.execute_script("return document.documentElement.scrollWidth") == 375
        heights = "return [...document.querySelectorAll('svg text')].map(text => text.getBoundingClientRect().height)"
        assert min(browser.execute_script(heights)) >= 11
        cell = browser.find_element("css selector", "#metrics td")
        left = cell.rect["x"]
        scroll = "return arguments[0].closest('.scroll').scrollLeft += 300, arguments[0].closest('.scroll').scrollLeft"
        assert browser.execute_script(scroll, cell) == 300 and cell.rect["x"] == left
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_find_videos_skips_report_media(cli, real_run):
    cli("report", real_run, "--details", 0)
    assert len(find_videos(real_run)) == len(list((real_run / "report").rglob("*.mp4"))) == 12


def test_transcode_converts_only_unsupported_codecs(real_run, tmp_path):
    playable = real_run / "sim" / "back" / "video.mp4"
    with av.open(tmp_path / "video.mp4", "w", format="avi") as container:
        stream = container.add_stream("mpeg4", 16, width=208, height=120)
        for frame in [*(av.VideoFrame.from_ndarray(frame) for frame in open_video(playable)), None]:
            container.mux(stream.encode(frame))
    converted = transcode_for_browser(str(tmp_path / "video.mp4"))
    assert b"avc1" in converted and len(list(open_video(converted))) == 41
    assert transcode_for_browser(str(playable)) is None
