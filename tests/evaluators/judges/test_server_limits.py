"""The judge against servers with a short context, a rate limit or a restricted temperature."""

import time
from dataclasses import replace
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from support.chat_server import make_answer_reply, make_error_reply
from wmenv.errors import UnmeasurableError
from wmenv.evaluators.judges import make_judge, openai_judge
from wmenv.evaluators.judges.retries import parse_retry_after

pytest.importorskip("openai")

ANSWER = make_answer_reply("yes", "no")


def make_truncating_reply(context_length, tokens_per_image, fingerprint=None):
    """Return a reply function that, like Ollama, drops the oldest images until the prompt fits."""

    def build_reply(request):
        *images, text = request["messages"][-1]["content"]
        text_tokens = len(text["text"])
        image_count = min(len(images), (context_length - text_tokens) // max(tokens_per_image, 1))
        usage = {"prompt_tokens": text_tokens + image_count * tokens_per_image}
        return 200, ANSWER[1] | {"usage": usage, "system_fingerprint": fingerprint}, {}

    return build_reply


@pytest.fixture
def inquiry(inquiry):
    return replace(inquiry, frames=[inquiry.frames[0]] * 10)


@pytest.fixture
def delays(monkeypatch):
    recorded = []
    monkeypatch.setattr(openai_judge, "time", SimpleNamespace(sleep=recorded.append))
    return recorded


@pytest.mark.parametrize(
    ("tokens_per_image", "fingerprint"), [(1024, "fp_ollama"), (5000, "fp_ollama"), (1024, None), (420, None)]
)
def test_dropped_frames_are_unmeasurable_and_not_cached(serve, inquiry, tmp_path, tokens_per_image, fingerprint):
    server = serve(make_truncating_reply(4096, tokens_per_image, fingerprint))
    with pytest.raises(UnmeasurableError, match=r"dropped some of the 10 frames.*OLLAMA_CONTEXT_LENGTH"):
        make_judge(server.spec, draws=3, cache=tmp_path).answer(inquiry)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("tokens_per_image", "fingerprint", "extra_requests"), [(64, "fp_ollama", 1), (0, None, 2)])
def test_complete_prompt_is_verified_once(serve, inquiry, tokens_per_image, fingerprint, extra_requests):
    server = serve(make_truncating_reply(4096, tokens_per_image, fingerprint))
    judge = make_judge(server.spec)
    for context in ("A candle burns.", "Ice melts.", "A candle burns."):
        assert [answer.satisfied for answer in judge.answer(replace(inquiry, context=context))] == [True, False]
    assert len(server.requests) == 3 + extra_requests


def test_longer_text_is_verified_again(serve, inquiry):
    judge = make_judge(serve(make_truncating_reply(4096, 256)).spec)
    judge.answer(inquiry)
    with pytest.raises(UnmeasurableError, match="dropped"):
        judge.answer(replace(inquiry, context="word " * 400))


@pytest.mark.parametrize(("draws", "expected"), [(1, [0]), (3, [0.7, 0.7])])
def test_temperature_is_sent(serve, inquiry, draws, expected):
    server = serve(ANSWER)
    make_judge(server.spec, draws=draws).answer(inquiry)
    assert [body["temperature"] for *_, body in server.requests] == expected


def test_rejected_temperature_is_omitted_from_later_requests(serve, inquiry):
    rejection = make_error_reply(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    server = serve(lambda request: rejection if "temperature" in request else ANSWER)
    judge = make_judge(server.spec)
    assert judge.answer(inquiry) == judge.answer(inquiry)
    assert ["temperature" in body for *_, body in server.requests] == [True, False, False]


@pytest.mark.parametrize("headers", [{}, {"Retry-After": "0"}, {"Retry-After": "soon"}])
def test_retries_outlast_one_minute_quota_window(serve, inquiry, delays, headers):
    server = serve(lambda _: ANSWER if sum(delays) >= 60 else (429, {}, headers))
    assert len(make_judge(server.spec).answer(inquiry)) == 2
    assert sum(delays) < 95


def test_long_retry_after_is_honored(serve, inquiry, delays):
    assert len(make_judge(serve((429, {}, {"Retry-After": "150"}), ANSWER).spec).answer(inquiry)) == 2
    assert delays == [150]


def test_retry_after_accepts_http_date():
    assert parse_retry_after({"retry-after": formatdate(time.time() + 600, usegmt=True)}) == pytest.approx(600, abs=60)


@pytest.mark.parametrize(
    "reply", [(429, {}, {"Retry-After": "86400"}), (429, {"error": {"code": "insufficient_quota"}}, {})]
)
def test_exhausted_quota_is_not_retried(serve, inquiry, delays, reply):
    with pytest.raises(UnmeasurableError, match="status 429"):
        make_judge(serve(reply).spec).answer(inquiry)
    assert delays == []
