"""The page of `wmenv play --web` in a real browser."""

import shutil

import cv2
import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys

from support.browser import start_chromium
from support.play_models import WHOLE_CLIP, FakeModel
from support.processes import wait_until
from wmenv.episodes import read_episode

pytestmark = pytest.mark.slow

READ_PIXEL_SCRIPT = "return document.querySelector('.frame canvas').getContext('2d').getImageData(4, 4, 1, 1).data[0]"
GAMEPAD_SCRIPT = """
const [axes, pressedIndex] = arguments;
const buttons = Array.from({ length: 17 }, (_, index) => ({ pressed: index === pressedIndex }));
navigator.getGamepads = () => [null, { mapping: "standard", axes, buttons }];
dispatchEvent(new Event("gamepadconnected"));
"""


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromedriver"):
        pytest.skip("needs chromium and chromedriver")
    with start_chromium() as driver:
        yield driver


@pytest.fixture
def open_page(browser, start_server):
    def load_page(*models):
        server, group = start_server(*models)
        browser.get(server.url)
        wait_for_text(browser, ".title", "toy0")
        return group

    yield load_page
    browser.get("about:blank")
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


def wait_for_text(browser, selector, expected):
    wait_until(lambda: any(expected in element.text for element in browser.find_elements("css selector", selector)))


def click_element(browser, selector):
    browser.find_element("css selector", selector).click()


def type_keys(browser, *keys):
    ActionChains(browser).send_keys(*keys).perform()


def test_keyboard_and_mouse_play_retrace_and_save_across_reload(browser, open_page, tmp_path):
    open_page(FakeModel(chunks=(4,)))
    type_keys(browser, "w")
    wait_for_text(browser, ".step-count", "frame 4")
    browser.refresh()
    wait_for_text(browser, ".step-count", "frame 4")
    assert browser.execute_script(READ_PIXEL_SCRIPT) == pytest.approx(16, abs=1)
    screen = browser.find_element("css selector", ".screen")
    ActionChains(browser, duration=0).drag_and_drop_by_offset(screen, 15, 0).perform()
    wait_for_text(browser, ".step-count", "frame 8")
    click_element(browser, "[data-command=back]")
    wait_for_text(browser, ".score-label", "stub result")
    assert browser.find_element("css selector", ".first-frame").is_displayed()
    type_keys(browser, "v")
    wait_for_text(browser, ".notification", "saved")
    assert str(read_episode(tmp_path / "episode-00000").applied) == "W:4 →:4 ←:4 S:4"
    type_keys(browser, "n")
    wait_for_text(browser, ".title", "room-1")
    type_keys(browser, "p", "h")
    wait_for_text(browser, "#pause-label", "Resume")
    wait_for_text(browser, "#help", "retrace the trajectory")


def test_slow_model_shows_progress_beside_fast_model(browser, open_page):
    open_page(FakeModel(), slow_model := FakeModel(permits=0, chunks=(4,)))
    type_keys(browser, Keys.LEFT)
    wait_for_text(browser, ".panel:last-child .busy-status", "generating ←")
    wait_for_text(browser, ".panel:first-child .status", "waiting")
    slow_model.permits.release()
    wait_for_text(browser, ".panel:last-child .step-count", "frame 4")


def test_program_editor_combines_keys_and_text(browser, open_page):
    group = open_page(model := FakeModel(**WHOLE_CLIP))
    field = browser.find_element("id", "program")
    type_keys(browser, "w")
    wait_until(lambda: field.get_property("value") == "W:1")
    field.send_keys(" Y:3")
    wait_for_text(browser, "#program-error", "unknown key")
    field.send_keys(Keys.BACKSPACE * 3, "d:7")
    wait_for_text(browser, ".step-count", "frame 8 of 16")
    assert not model.calls and not group.input_state.pressed_keys
    field.send_keys(Keys.ENTER)
    wait_for_text(browser, ".score-label", "stub result")
    assert [call.keys.sum(axis=0).tolist() for call in model.calls] == [[1, 0, 0, 7]]


def test_uploaded_photo_and_prompt_reach_the_model(browser, open_page, tmp_path):
    open_page(model := FakeModel())
    (tmp_path / "<b>.png").write_text("text")
    cv2.imwrite(str(tmp_path / "gray.png"), np.full((40, 60, 3), 200, np.uint8))
    click_element(browser, "#open-case")
    browser.find_element("id", "prompt").clear()
    browser.find_element("id", "prompt").send_keys("A wide lane")
    browser.find_element("id", "photo").send_keys(str(tmp_path / "<b>.png"))
    click_element(browser, "#case-start")
    wait_for_text(browser, "#case-error", "<b>.png: not an image")
    browser.find_element("id", "photo").send_keys(str(tmp_path / "gray.png"))
    click_element(browser, "#case-start")
    wait_for_text(browser, ".title", "photo-")
    assert (model.start.prompt, model.start.image.mean(), model.calls) == ("A wide lane", 200, [])


def test_two_fingers_hold_both_pads_at_phone_width(browser, open_page):
    metrics = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    group = open_page(FakeModel(chunks=(4,)))
    assert browser.execute_script("return document.documentElement.scrollWidth") == 360
    boxes = [browser.find_element("css selector", f"[data-key='{key}']").rect for key in "W→"]
    points = [{"x": box["x"] + 10, "y": box["y"] + 10, "id": index} for index, box in enumerate(boxes)]
    browser.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": points})
    wait_until(lambda: group.input_state.pressed_keys == {"W", "→"})
    browser.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    wait_until(lambda: not group.input_state.pressed_keys)
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_gamepad_sticks_hold_keys_and_buttons_send_commands(browser, open_page):
    group = open_page(FakeModel(chunks=(4,)))
    browser.execute_script(GAMEPAD_SCRIPT, [0.1, -1, -0.8, 0], None)
    wait_until(lambda: group.input_state.pressed_keys == {"W", "←"})
    browser.execute_script(GAMEPAD_SCRIPT, [0, 0, 0, 0], 3)
    wait_for_text(browser, ".title", "room-1")
    assert not group.input_state.pressed_keys


def test_page_reconnects_and_yields_to_a_newer_tab(browser, start_server):
    server, group = start_server(FakeModel(chunks=(4,)))
    browser.get(server.url)
    wait_for_text(browser, ".title", "toy0")
    ActionChains(browser).key_down("w").perform()
    wait_until(lambda: group.input_state.pressed_keys)
    browser.execute_script("dispatchEvent(new Event('blur'))")
    wait_until(lambda: not group.input_state.pressed_keys)
    ActionChains(browser).key_up("w").perform()

    first_client = server._client
    server._loop.call_soon_threadsafe(first_client.connection.transport.abort)
    wait_until(lambda: server._client not in (None, first_client))

    first_tab = browser.current_window_handle
    browser.switch_to.new_window("tab")
    browser.get(server.url)
    wait_for_text(browser, ".title", "toy0")
    browser.close()
    browser.switch_to.window(first_tab)
    wait_for_text(browser, "#alert", "another tab")
    click_element(browser, "#reconnect")
    wait_for_text(browser, "#connection", "connected")
    type_keys(browser, "n")
    wait_for_text(browser, ".title", "room-1")
    browser.get("about:blank")
