import json
import re
import threading
import time
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest

from support import clips
from support.chat_server import make_answer_reply, make_completion_reply
from wmenv.cli import main
from wmenv.suites import load_suite

LABELS_TOML = """
[labels]
scene = ["Track", "pit lane"]
conditions = []
viewpoint = []
entities = ["cars", "cones"]
"""
SCREENING_REPLIES = make_answer_reply("yes"), make_answer_reply("no"), make_answer_reply("yes")
# indoor, outdoor; track, pit lane; cars, cones
PROPOSAL_REPLY = make_answer_reply("no", "yes", "yes", "no", "yes", "yes")


@pytest.fixture
def run_labeling(run_cases, photos, tmp_path):
    (tmp_path / "words.toml").write_text(LABELS_TOML)
    return lambda *judges: run_cases(photos / "street.png", "--written", tmp_path / "words.toml", *judges)


def read_stored_labels(tmp_path):
    (start,) = json.loads((tmp_path / "suite/suite.json").read_text())["about"]["starts"]
    return {stored["value"]: (stored["by"], stored["state"]) for stored in start["labels"]}


def submit_review(command, capsys, **form):
    """Run `command`, submit `form` as the human reviewer, and return the review page."""
    thread, output, deadline = threading.Thread(target=main, args=[command], daemon=True), "", time.monotonic() + 30
    thread.start()
    while not re.search("http.*\n", output) and time.monotonic() < deadline:
        time.sleep(0.01)
        output += capsys.readouterr().err
    url, browser = re.search(r"http://127\.0\.0\.1:\S+", output)[0], build_opener(ProxyHandler({}))
    page = browser.open(url, timeout=5).read().decode()
    ticket = re.search(r'name="ticket" value="(\w+)"', page)[1]
    browser.open(url, urlencode(form | {"ticket": ticket}).encode(), timeout=5)
    thread.join(30)
    return page


def test_labels_are_proposed_verified_and_reviewed(run_labeling, serve, photos, capsys, tmp_path):
    first, second = serve(*SCREENING_REPLIES, PROPOSAL_REPLY), serve(make_answer_reply("yes", "no", "no", "no"))
    judges = "--judge", first.spec, "--verify", second.spec
    assert "3 disputed labels" in run_labeling(*judges).out
    assert load_suite(tmp_path / "suite")[0].labels == ("outdoor",)

    options = "--out", tmp_path / "suite", "--size", "416x240", "--written", tmp_path / "words.toml", "--review"
    command = [str(argument) for argument in ("cases", photos / "street.png", *options, *judges)]
    page = submit_review(command, capsys, answer0="no", reason0=" Car  park", answer1="yes", answer2="no")
    assert "Scene: track" in page and "Accept" in page
    assert read_stored_labels(tmp_path) == {
        "outdoor": ("model", "verified"),
        "track": ("person", "rejected"),
        "car park": ("person", "corrected"),
        "cars": ("person", "accepted"),
        "cones": ("person", "rejected"),
    }
    run_labeling(*judges)  # cached human answers apply without --review
    case = load_suite(tmp_path / "suite")[0]
    assert case.labels == ("outdoor", "car park", "cars")
    assert case.prompt == "Setting: outdoor. Scene: car park. Entities: cars."
    assert (len(first.requests), len(second.requests)) == (4, 1)


def test_conflicting_facet_values_are_disputed(run_labeling, serve, tmp_path):
    run_labeling("--judge", serve(*SCREENING_REPLIES, make_answer_reply("yes", "yes", "yes", "no", "no", "no")).spec)
    states = {value: state for value, (_, state) in read_stored_labels(tmp_path).items()}
    assert states == {"indoor": "disputed", "outdoor": "disputed", "track": "unverified"}


def test_screening_requires_majority_of_three_samples(run_labeling, serve):
    call = run_labeling(
        "--judge", serve(make_answer_reply("yes"), make_answer_reply("no"), make_answer_reply("no")).spec
    )
    assert call.status == 2 and "the judge refused the first frame 1" in call.err


def test_invalid_judge_reply_writes_no_suite(run_labeling, serve, tmp_path):
    failed = run_labeling("--judge", serve(*SCREENING_REPLIES, make_completion_reply("outdoor, I think")).spec)
    assert failed.status == 1 and "JSON schema" in failed.err
    assert not (tmp_path / "suite/suite.json").exists()


def test_clip_labeling_uses_five_frames_and_screens_manual_case(run_cases, serve, tmp_path):
    video = clips.save_video(tmp_path / "still.mp4", [clips.get_frames("W:1")[0]] * 6, fps=2)
    case_toml = '[[case]]\nstart = "still"\ntask = "terrain"\nterrain = "bridge"\nprogram = "W"\nprompt = "Over it."\n'
    (tmp_path / "own.toml").write_text(case_toml + LABELS_TOML)
    server = serve(make_answer_reply("yes", "no"), make_answer_reply("yes", "no"), PROPOSAL_REPLY)
    output = run_cases(video, "--frames", 5, "--fps", 2, "--written", tmp_path / "own.toml", "--judge", server.spec).out
    assert "unfit for its written case 1" in output and "terrain" not in {
        c.task for c in load_suite(tmp_path / "suite")
    }
    assert [json.dumps(body).count("data:image") for _, _, body in server.requests] == [1, 1, 5]


def test_api_key_is_not_sent_to_two_hosts(cli, serve, photos, tmp_path):
    first, second = serve(*SCREENING_REPLIES), serve(*SCREENING_REPLIES)
    judges = "--judge", first.spec, "--verify", second.spec.replace("127.0.0.1", "localhost")
    status, _, output = cli("cases", photos / "street.png", "--out", tmp_path / "suite", *judges)
    assert status == 2 and "WMENV_JUDGE_KEY_LOCALHOST" in output
    assert not first.requests and not second.requests
