import base64
import json
import logging
import socket
from dataclasses import replace

import cv2
import numpy as np
import pytest

from support.chat_server import API_KEY, make_answer_reply, make_completion_reply, make_error_reply
from wmenv.errors import UnmeasurableError
from wmenv.evaluators.judges import make_judge

pytest.importorskip("openai")


def get_satisfied_flags(answers):
    return [answer.satisfied for answer in answers]


def test_request_contains_frames_and_questions_and_reply_is_parsed(serve, inquiry):
    server = serve(make_answer_reply("yes", "no"))
    same, burnt = inquiry.items
    answers = make_judge(server.spec).answer(inquiry)
    assert answers == [same.make_answer(True, [True], "seen"), burnt.make_answer(False, [False], "seen")]

    [(path, headers, body)] = server.requests
    assert (path, headers["Authorization"], body["model"]) == ("/v1/chat/completions", f"Bearer {API_KEY}", "vlm")
    assert body["response_format"]["json_schema"]["schema"]["required"] == ["q1", "q2"]
    *images, text = body["messages"][-1]["content"]
    assert all(fragment in text["text"] for fragment in (inquiry.context, same.question, burnt.question))
    for image, frame in zip(images, inquiry.frames, strict=True):
        jpeg = np.frombuffer(base64.b64decode(image["image_url"]["url"].partition(",")[2]), np.uint8)
        np.testing.assert_allclose(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)[..., ::-1].astype(int), frame, atol=3)


def test_majority_vote_is_per_item(serve, inquiry):
    server = serve(
        make_answer_reply("no", "no", reason="one"),
        make_answer_reply("yes", "yes", reason="two"),
        make_answer_reply("yes", "no"),
    )
    same, burnt = make_judge(server.spec, draws=3).answer(inquiry)
    assert (same.satisfied, same.votes, same.reason) == (True, (False, True, True), "two")
    assert (burnt.satisfied, burnt.votes, burnt.reason) == (False, (False, True, False), "one")


def test_sampling_skips_invalid_reply_and_stops_at_majority(serve, inquiry):
    server = serve(make_completion_reply("{", "length"), make_answer_reply("yes", "no"))
    assert get_satisfied_flags(make_judge(server.spec, draws=5).answer(inquiry)) == [True, False]
    assert len(server.requests) == 4


FINAL_REPLY = json.dumps({"q1": {"reason": None, "answer": "Yes"}, "q2": {"answer": "no"}})
DRAFT_REPLY = json.dumps({"q1": {"answer": "no"}, "q2": {"answer": "yes"}})


@pytest.mark.parametrize(
    "content",
    [
        f"```json\n{FINAL_REPLY}\n```\n",
        f"<think>{DRAFT_REPLY}</think>\n\n{FINAL_REPLY}",
        f"{DRAFT_REPLY}, I thought.</think>```\n{FINAL_REPLY}```",
        [
            {"type": "thinking", "thinking": [{"type": "text", "text": DRAFT_REPLY}]},
            {"type": "text", "text": FINAL_REPLY},
        ],
    ],
)
def test_reply_parser_strips_code_fence_and_reasoning(serve, inquiry, content):
    server = serve(make_completion_reply(content))
    assert get_satisfied_flags(make_judge(server.spec).answer(inquiry)) == [True, False]
    # Reasoning models reject `max_tokens`.
    assert set(server.requests[0][2]) == {"model", "messages", "response_format", "temperature"}


@pytest.mark.parametrize(
    ("replies", "draws", "cause"),
    [
        ([make_answer_reply("no", "no", finish="length")], 1, "truncated"),
        ([make_completion_reply(None, refusal="I cannot help.")], 1, "refused"),
        ([make_completion_reply("", "content_filter")], 1, "refused"),
        ([make_completion_reply("No, I will not.")], 1, "JSON schema"),
        ([make_completion_reply(f"<think>{DRAFT_REPLY}")], 1, "JSON schema"),
        ([make_completion_reply(f"<think>{DRAFT_REPLY}</think>")], 1, "JSON schema"),
        ([make_completion_reply(None)], 1, "empty"),
        ([make_answer_reply("yes", "maybe")], 1, "neither yes nor no to the item 'burnt'"),
        ([make_answer_reply("no", "no", finish="error")], 1, "returned an error"),
        ([(200, {"error": {"message": "overloaded"}}, {})], 1, "returned an error"),
        ([(200, b"", {})], 1, "not a chat completion"),
        ([make_answer_reply("no")], 1, "omits the item 'burnt'"),
        ([(200, b"<html>\xff", {})], 1, "not a chat completion"),
        ([(200, {"choices": []}, {})], 1, "empty"),
        ([make_answer_reply("yes", "yes"), make_answer_reply("yes", "no")], 2, "tied"),
        ([make_answer_reply("no", "no"), make_completion_reply("{", "length")], 3, "no majority in 3 draws.*truncated"),
        ([make_error_reply(404, "no such\nmodel")], 1, "404: no such model"),
        ([make_error_reply(400, "At most 4 images\x1b")], 1, "400: At most 4 images$"),
        ([(400, [{"error": {"message": "bad schema"}}], {})], 1, "400: bad schema$"),
        ([(404, {"detail": "Not Found"}, {})], 1, "404: Not Found$"),
        ([(413, b"<html><h1>Too Large</h1>\xff</html>", {})], 1, "413: Too Large"),
        ([(400, b"", {})], 1, "400: no error message"),
        ([make_error_reply(403)], 1, "403: check the key in WMENV_JUDGE_KEY"),
    ],
)
def test_invalid_reply_is_unmeasurable_and_not_cached(serve, inquiry, tmp_path, replies, draws, cause):
    with pytest.raises(UnmeasurableError, match=cause):
        make_judge(serve(*replies).spec, draws=draws, cache=tmp_path).answer(inquiry)
    assert not list(tmp_path.iterdir())


def test_transient_status_is_retried(serve, inquiry):
    assert get_satisfied_flags(
        make_judge(serve(make_error_reply(429), make_error_reply(503), make_answer_reply("yes", "no")).spec).answer(
            inquiry
        )
    ) == [True, False]


@pytest.mark.parametrize(("status", "requests"), [(429, 5), (500, 5), (400, 1), (401, 1), (404, 1), (413, 1)])
def test_samples_do_not_multiply_retries(serve, inquiry, status, requests):
    server = serve(make_error_reply(status))
    with pytest.raises(UnmeasurableError, match=f"status {status}"):
        make_judge(server.spec, draws=3).answer(inquiry)
    assert len(server.requests) == requests


@pytest.mark.parametrize(("variable", "value"), [("HTTPS_PROXY", "ftp://me:hunter2@{}"), ("SSL_CERT_FILE", "hunter2")])
def test_invalid_client_setting_is_named_without_its_value(serve, inquiry, monkeypatch, variable, value):
    address = f"127.0.0.1:{serve(make_answer_reply('yes', 'no')).server_port}"
    for name in ("https_proxy", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv(variable, value.format(address))
    with pytest.raises(UnmeasurableError, match=variable) as raised:
        make_judge(f"vlm@https://{address}/v1").answer(inquiry)
    assert "hunter2" not in str(raised.value) and raised.value.__context__ is None


def test_connection_failure_and_timeout_are_unmeasurable(serve, inquiry):
    with socket.socket() as unlistened_socket:
        unlistened_socket.bind(("127.0.0.1", 0))
        judge = make_judge(f"vlm@http://127.0.0.1:{unlistened_socket.getsockname()[1]}/v1")
        with pytest.raises(UnmeasurableError, match="cannot be reached"):
            replace(judge, max_retries=0).answer(inquiry)
    with pytest.raises(UnmeasurableError, match="timed out"):
        replace(make_judge(serve(make_answer_reply("no", "no"), delay=0.5).spec), max_retries=0, timeout=0.05).answer(
            inquiry
        )


@pytest.mark.parametrize(
    "reply",
    [
        make_error_reply(401, f"Bad key {API_KEY}"),
        make_error_reply(400, f"Bad key '{API_KEY[:14]}...'"),
        (400, API_KEY.encode(), {}),
        make_answer_reply(API_KEY, API_KEY),
    ],
)
def test_echoed_key_is_absent_from_errors_and_logs(serve, inquiry, caplog, reply):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(UnmeasurableError) as raised:
        make_judge(serve(reply).spec).answer(inquiry)
    assert API_KEY[:12] not in f"{raised.getrepr(style='native')}{caplog.text}"


def test_echoed_key_is_absent_from_answers_and_cache(serve, inquiry, tmp_path):
    answers = make_judge(
        serve(make_answer_reply("yes", "no", reason=f"Sent by {API_KEY}.")).spec, cache=tmp_path
    ).answer(inquiry)
    assert answers[0].reason == "Sent by [key]"
    assert [API_KEY in path.read_text() for path in tmp_path.iterdir()] == [False, False]


def test_malformed_key_is_not_sent_or_echoed(serve, inquiry, monkeypatch):
    server = serve(make_answer_reply("yes", "no"))
    monkeypatch.setenv("WMENV_JUDGE_KEY", f"“{API_KEY}”")
    with pytest.raises(UnmeasurableError, match="WMENV_JUDGE_KEY") as raised:
        make_judge(server.spec).answer(inquiry)
    assert API_KEY not in str(raised.value) and not server.requests


@pytest.mark.parametrize("authorization", ["Authorization", "authorization"])
def test_environment_changes_neither_destination_nor_headers(serve, inquiry, monkeypatch, authorization):
    target, other = serve(make_answer_reply("yes", "no")), serve(make_answer_reply("no", "no"))
    for variable in ("WMENV_JUDGE_KEY", "NO_PROXY", "no_proxy"):
        monkeypatch.delenv(variable, raising=False)
    for variable in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(variable, other.url)
    for variable in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(variable, API_KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway: {API_KEY}\n{authorization}: Bearer {API_KEY}")
    assert get_satisfied_flags(make_judge(target.spec).answer(inquiry)) == [True, False]
    [(_, headers, _)] = target.requests
    assert API_KEY not in str(headers) and "Authorization" not in headers
    assert not other.requests


def test_redirect_is_not_followed(serve, inquiry):
    other = serve(make_answer_reply("yes", "yes"))
    with pytest.raises(UnmeasurableError, match="redirect"):
        make_judge(serve(make_error_reply(307, Location=f"{other.url}/chat/completions")).spec).answer(inquiry)
    assert not other.requests


def test_cached_answer_sends_no_request(serve, inquiry, tmp_path):
    server = serve(make_answer_reply("yes", "no"), make_error_reply(400))
    first, second = (make_judge(server.spec, cache=tmp_path).answer(inquiry) for _ in range(2))
    assert first == second and len(server.requests) == 1
