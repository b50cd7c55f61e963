"""No setting, under any name, puts a credential into a stored file or a message."""

import json
import pickle
import sys

import numpy as np
import pytest

import wmenv
from support.clips import save_video
from support.processes import make_suite
from wmenv.errors import ModelError
from wmenv.worlds.redaction import SecretMasker, matches_stored_value, redact_secrets
from wmenv.wrappers import Record

LEAKING_MODEL = """
import os
import numpy as np

class Leaky:
    spec = {"control": "keys", "width": 64, "height": 48, "whole_clip": True, "max_steps": 80}

    def __init__(self, fallback="SECRET-default", **settings):
        self.settings = settings

    def reset(self, start):
        self.start = start
        print("settings:", self.settings, os.environ.get("SERVICE"), os.environ.get("SERVICE_API_KEY"))
        if start.seed == 1:
            raise RuntimeError(f"401 for {self.settings}")

    def generate(self, control):
        return np.stack([self.start.image] * control.steps)
"""
SECRET_SETTINGS = {
    "github_token": "SECRET-a",
    "credentials": ["user", "SECRET-b"],
    "headers": {"Authorization": "Bearer SECRET-c", "X-Tenant": "SECRET-d"},
    "endpoint": "https://user:SECRET-e@example.invalid/v1?key=SECRET-f",
    "sesame": 'SECRET "g"\n',
    "account": 4815162342,
}


@pytest.mark.slow
def test_run_and_report_contain_no_secret(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", "SECRET-environment")
    (tmp_path / "leaky.py").write_text(LEAKING_MODEL)
    settings = SECRET_SETTINGS | {"launcher": f"env SERVICE=SECRET-launcher {sys.executable}", "steps": 4}
    command = [*make_suite(tmp_path, 1), "--seeds", 2, "--out", run := tmp_path / "run"]
    command[2] = f"{tmp_path / 'leaky.py'}:Leaky"
    command += [word for name, value in settings.items() for word in ("--set", f"{name}={json.dumps(value)}")]
    calls = [cli(*command), cli("report", run, "--details", 0), cli(*command, "--set", "sesame=SECRET-other")]
    assert sorted(result["status"] for result in calls[0].results) == ["failed", "scored"]
    assert calls[2].status == 2 and "another value of sesame" in calls[2].err
    assert "settings: {'github_token': '(hidden github_token)'" in next(run.glob("*/*.log")).read_text()
    contents = [path.read_bytes() for path in run.rglob("*") if path.is_file()]
    contents += [(call.out + call.err).encode() for call in calls]
    assert not [content for content in contents if b"SECRET" in content or b"4815162342" in content]
    assert json.loads(next(run.glob("*/@run/maker.json")).read_text())["settings"]["steps"] == 4
    assert cli(*command, "--seeds", 1, "--set", "github_token=SECRET-rotated").status == 0


def test_in_process_recording_and_traceback_contain_no_secret(tmp_path):
    (tmp_path / "leaky.py").write_text(LEAKING_MODEL)
    env = Record(wmenv.WorldEnv(f"{tmp_path / 'leaky.py'}:Leaky", launcher="none", **SECRET_SETTINGS))
    env.reset(seed=0, options={"plan": "W:1"})
    assert b"SECRET" not in env.step("W")[4]["recording"].to_files()["episode.json"]
    with pytest.raises(ModelError, match="401 for") as raised:
        env.reset(seed=1)
    assert "SECRET" not in str(raised.getrepr(style="native"))


def test_pickled_masker_contains_no_environment_variable(monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", "SECRETVALUE")
    content = pickle.dumps(SecretMasker({}))
    assert b"SECRET" not in content and pickle.loads(content).mask_text("SECRETVALUE") == "(hidden SERVICE_API_KEY)"


def test_redact_secrets_keeps_values_that_cannot_be_credentials(tmp_path):
    public = {"steps": 30, "scale": 0.5, "size": [64, 48], "device": "cuda:1", "dtype": "bfloat16", "lora": None}
    public |= {"checkpoint": str(tmp_path / "absent"), "options": {"eta": 1}, "public_settings": "sampler"}
    private = {"mode": "hunter2", "pin": 1234, "account": 123456, "blob": "/8kPz+Qw/3xLm", "pool": {"sk-1a2b": 1}}
    private |= {"hook": "/services/T01/B02/x7Kq9ZpL2mVb8RtY4nWc6HsD"}
    redacted = redact_secrets(public | private | {"sampler": "euler"})
    assert redacted == public | dict.fromkeys(private, "(hidden)") | {"sampler": "euler"}


def test_digest_is_salted_and_ignores_known_credentials():
    url = "https://user:one@example.invalid/?api_key=one&version=2"
    digest = redact_secrets({"endpoint": url}, "model")["endpoint"]
    assert matches_stored_value("endpoint", url.replace("one", "two"), digest, "model")
    assert not matches_stored_value("endpoint", url.replace("=2", "=3"), digest, "model")
    assert not matches_stored_value("endpoint", url, digest, "other model")


@pytest.mark.parametrize(
    ("value", "stored_by_0_2_0"),
    [
        ("euler", "euler"),
        ({"Authorization": "Bearer new"}, {"Authorization": "Bearer old"}),
        ("https://example.invalid/?api_key=new&version=2", "https://example.invalid/?api_key=(hidden)"),
    ],
)
def test_plain_stored_value_still_matches(value, stored_by_0_2_0):
    assert matches_stored_value("option", value, stored_by_0_2_0, "model")


@pytest.mark.parametrize(
    ("value", "text", "expected"),
    [
        ("sshpass -p swordfish ssh host python", "bad password swordfish", "bad password (hidden option)"),
        ("env KEY='open sesame' python", "got open sesame", "got (hidden option)"),
        ("https://me:p%40ssword@example.invalid", "login p@ssword", "login (hidden option)"),
        ("me:swordfish", "login swordfish", "login (hidden option)"),
        ("a b&c/d", "GET /?q=a+b%26c%2Fd", "GET /?q=(hidden option)"),
        ("r8_0123456789abcdefghij", "key r8_0123456789ab...", "key (hidden option)..."),
        ("a photo of the model", "the model crashed", "the model crashed"),
        ("fast", "breakfast", "breakfast"),
    ],
)
def test_mask_text_finds_parts_and_encodings_of_a_value(value, text, expected):
    assert SecretMasker({"option": value}).mask_text(text) == expected


@pytest.mark.parametrize(
    "template",
    [
        "cannot reach https://user:{}@example.invalid/v1",
        "401 for https://example.invalid/v1?alt=json&key={}&page=2",
        "headers: {{'Authorization': 'Bearer {}'}}",
        "Config(api_key='{}')",
        "incorrect key sk-{}",
    ],
)
def test_mask_text_finds_a_credential_that_is_in_no_setting(template):
    masked = SecretMasker({}).mask_text(template.format("SECRET0123456789abcdefghij"))
    assert "SECRET" not in masked and masked.count("(hidden)") == 1


@pytest.mark.parametrize(
    "text", ["Missing key: blocks.0.attention.weight", "invalid token: 5", "Basic usage", "http://localhost:80/a?b=c"]
)
def test_mask_text_keeps_ordinary_messages(text):
    assert SecretMasker({}).mask_text(text) == text


@pytest.mark.slow
@pytest.mark.parametrize("variable", ["SERVICE_API_KEY", "SERVICE_KEY_2", "GITHUB_PAT", "SERVICE_APIKEY_OLD"])
def test_result_of_a_crashed_metric_contains_no_secret(cli, tmp_path, monkeypatch, variable):
    monkeypatch.setenv(variable, "SECRET-0123")
    source = f"import os\ndef remote(evidence):\n    raise OSError('401 for ' + os.environ[{variable!r}])\n"
    (tmp_path / "metric.py").write_text(source)
    video = save_video(tmp_path / "clip.mp4", np.zeros((4, 48, 64, 3), np.uint8))
    call = cli("score", video, "--metrics", f"{tmp_path / 'metric.py'}:remote", "--json")
    assert f"401 for (hidden {variable})" in call.out + call.err and "SECRET" not in call.out + call.err
