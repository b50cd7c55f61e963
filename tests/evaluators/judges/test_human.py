import re
import shutil
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest

from support.browser import start_chromium, wait_for_text
from wmenv.checklists import Item
from wmenv.errors import UnmeasurableError
from wmenv.evaluators.judges import form_pages, form_server, make_judge, read_cached_answers


def send_request(url, **form):
    with build_opener(ProxyHandler({})).open(url, urlencode(form).encode() if form else None, timeout=5) as reply:
        return reply.read().decode()


@pytest.fixture
def open_form(capsys, tmp_path):
    """A function that starts an inquiry and returns the printed URL, the form id and a future of the answers."""
    forms = []

    def start_inquiry(inquiry):
        future = Future()

        def run_judge():
            try:
                future.set_result(make_judge("person", cache=tmp_path).answer(inquiry))
            except UnmeasurableError as error:
                future.set_exception(error)

        threading.Thread(target=run_judge, daemon=True).start()
        stderr, deadline = "", time.monotonic() + 10
        while not stderr.endswith("\n") and time.monotonic() < deadline:
            time.sleep(0.01)
            stderr += capsys.readouterr().err
        url = re.search(r"http://127\.0\.0\.1:\d+/\S{32}", stderr)[0]
        forms.append((url, re.search(r'name="ticket" value="(\w+)"', send_request(url))[1]))
        return *forms[-1], future

    yield start_inquiry
    for url, form_id in forms:
        with suppress(HTTPError):
            send_request(url, ticket=form_id, skip="yes")


def test_human_judge_returns_and_caches_submitted_answers(open_form, inquiry, tmp_path):
    url, form_id, future = open_form(inquiry)
    assert send_request(url).count("<img") == 2
    assert "Waiting" in send_request(url, ticket=form_id, answer0="yes", answer1="no", reason1="as tall — or taller")
    same, burnt = inquiry.items
    assert future.result(5) == [same.make_answer(True), burnt.make_answer(False, reason="as tall — or taller")]
    assert list(read_cached_answers(tmp_path, "person", inquiry).values()) == future.result()


def test_form_escapes_html(open_form, inquiry):
    url, _, _ = open_form(replace(inquiry, context="<b>bold</b>", items=[Item('"><i>', "Is 1 <i> 2 & 3?", "<u>")]))
    page = send_request(url)
    assert "&lt;b&gt;bold" in page and "Is 1 &lt;i&gt; 2 &amp; 3?" in page
    assert not re.search("<[biu]>", page)


def test_form_server_rejects_wrong_path_stale_id_and_incomplete_form(open_form, inquiry):
    url, form_id, future = open_form(inquiry)
    root, complete_form = url.rpartition("/")[0], {"ticket": form_id, "answer0": "no", "answer1": "no"}
    for status, address, form in [
        (404, root, {}),
        (404, url[:-1], complete_form),
        (409, url, complete_form | {"ticket": "stale"}),
        (400, url, complete_form | {"answer1": ""}),
    ]:
        with pytest.raises(HTTPError, match=str(status)):
            send_request(address, **form)
    assert not future.done()


def test_skipped_form_is_unmeasurable_and_next_form_uses_same_url(open_form, inquiry, tmp_path):
    url, form_id, future = open_form(inquiry)
    send_request(url, ticket=form_id, skip="yes")
    with pytest.raises(UnmeasurableError, match="skipped"):
        future.result(5)
    assert not list(tmp_path.iterdir())
    assert open_form(inquiry)[0] == url


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs chromium and chromedriver")
def test_page_loads_next_form_and_reports_a_lost_connection(inquiry):
    server = form_server._FormServer()
    with server, start_chromium() as browser:
        browser.get(f"http://127.0.0.1:{server.server_port}{server.secret_path}")
        wait_for_text(browser, "h1", "Waiting")
        server.pending["id"] = form_server._PendingForm(partial(form_pages.render_checklist_form, inquiry), dict)
        wait_for_text(browser, "h1", "What does this video show?")
        assert browser.execute_script("return getComputedStyle(document.body).getPropertyValue('--accent')")
        server.shutdown()
        server.server_close()
        wait_for_text(browser, "#connection", "No connection")
        assert not browser.find_element("css selector", "button").is_enabled()
