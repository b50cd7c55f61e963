import io
import os
import subprocess
import sys
import time

import numpy as np
import pytest

from wmenv import WorldEnv
from wmenv.agents import make_agent
from wmenv.errors import InputError, ModelError, UnsupportedError
from wmenv.runs.generation import generate_episode
from wmenv.worlds import worker

SPECIAL_CHARACTER_PROMPT = "--help 'one' \"two\"\n$(touch x) `y`; \\n % {z} 雪"


@pytest.fixture
def make_env(model_reference, event_log, worker_python):
    def create_env(name="PromptDrivenModel", **settings):
        return WorldEnv(model_reference(name), **{"event_log": event_log.path, "launcher": worker_python, **settings})

    return create_env


def run_and_check_step(env, case):
    first, _ = env.reset(seed=0, options={"case": case})
    frame, *_ = env.step("W")
    assert np.array_equal(frame, np.roll(first, 1, axis=1))


def test_worker_loads_once_and_redirects_output_to_log(make_env, make_case, event_log, tmp_path, capfd):
    with make_env(worker_log=tmp_path / "log") as env:
        for _ in range(3):
            run_and_check_step(env, make_case(prompt=SPECIAL_CHARACTER_PROMPT))
    assert [event["event"] for event in event_log.read_events()] == ["constructed", "reset", "reset", "reset", "closed"]
    assert event_log.read_events("reset")[0]["prompt"] == SPECIAL_CHARACTER_PROMPT
    assert (tmp_path / "log").read_text() == "from Python\nfrom C\nfrom a child\n" * 3
    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif("WMENV_OTHER_PYTHON" not in os.environ, reason="needs a Python 3.8 with numpy")
def test_worker_python_is_3_8_without_wmenv(make_env, event_log, worker_python):
    make_env().close()
    assert event_log.read_events("constructed")[0]["python"] == [3, 8]
    assert subprocess.run([worker_python, "-I", "-c", "import gymnasium"], capture_output=True).returncode == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("behavior", "cause"),
    [
        ("raise", "RuntimeError: CUDA out of memory"),
        ("segfault", "SIGSEGV"),
        ("killed", "SIGKILL, possibly out of memory"),
        ("exit", "exited with status 3"),
        ("hang", "time limit of 1 s"),
    ],
)
def test_worker_failure_fails_one_episode_and_leaves_no_process(make_env, make_case, event_log, behavior, cause):
    with make_env(time_limit=1) as env:
        failure = generate_episode(env, make_agent("replay"), make_case(prompt=behavior), 0).episode.failure
        assert failure.status == "failed"
        assert cause in failure.reason.splitlines()[0]
        assert "from C" in failure.reason
        assert event_log.wait_for_exit() == []
        run_and_check_step(env, make_case(prompt="spawn"))
    assert len(event_log.read_events("constructed")) == 2
    assert event_log.wait_for_exit() == []


@pytest.mark.slow
def test_hung_worker_exits_when_host_is_killed(model_reference, event_log, image_path):
    script = f"""
import wmenv
env = wmenv.WorldEnv({model_reference("PromptDrivenModel")!r}, event_log={str(event_log.path)!r})
env.reset(options={{"case": wmenv.Case(id="a", image={image_path!r}, prompt="hang")}})
env.step(0)
"""
    with subprocess.Popen([sys.executable, "-c", script]) as host:
        while not event_log.read_events("child") and host.poll() is None:
            time.sleep(0.05)
        host.kill()
    assert event_log.read_events("child")
    assert event_log.wait_for_exit() == []


def test_worker_ignores_launcher_output_and_host_rank(make_env, make_case, worker_python, tmp_path, monkeypatch):
    monkeypatch.setenv("RANK", "3")
    launcher = ["sh", "-c", 'printf "Welcome\\n\\377 no newline"; "$@"; echo bye', "sh", worker_python]
    with make_env(launcher=launcher, worker_log=tmp_path / "log", load_limit=20) as env:
        run_and_check_step(env, make_case())
    assert (tmp_path / "log").read_bytes().startswith(b"Welcome\n\xff no newline")


def test_all_ranks_receive_each_request(make_env, make_case, event_log, worker_python):
    ranks = 'exec 3<&0; for n in 0 1 2; do RANK=$n LOCAL_RANK=$n LOCAL_WORLD_SIZE=3 "$@" <&3 & done; wait'
    with make_env(launcher=["sh", "-c", ranks, "sh", worker_python], width=640, height=360) as env:
        run_and_check_step(env, make_case(prompt="spawn"))
    assert sorted(event["rank"] for event in event_log.read_events("reset")) == ["0", "1", "2"]
    assert event_log.wait_for_exit() == []


@pytest.mark.slow
def test_all_ranks_run_under_torchrun(model_reference, make_case):
    pytest.importorskip("torch")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    with WorldEnv(
        model_reference("DistributedModel"), launcher=[*torchrun, "--nproc-per-node=2"], load_limit=90
    ) as env:
        env.reset(options={"case": make_case()})
        assert (env.step("W")[0] == 10 + 11).all()


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("PromptDrivenModel", {"launcher": "/no/such/python"}, "launcher '/no/such/python' cannot be started"),
        ("PromptDrivenModel", {"launcher": "sh -c 'echo no such env; exit 7'"}, "status 7; last log line: no such env"),
        ("PromptDrivenModel", {"launcher": "sh -c exit"}, "must forward standard input and output"),
        ("PromptDrivenModel", {"launcher": "python 'open"}, "cannot be parsed"),
        ("SlowLoadingModel", {"load_limit": 0.5}, "time limit of 0.5 s"),
        ("MissingRequirementModel", {}, "libexample is missing: install it"),
    ],
)
def test_worker_start_failure_is_one_line_input_error(model_reference, name, settings, message):
    with pytest.raises(InputError, match=message) as raised:
        WorldEnv(model_reference(name), **settings)
    assert "\n" not in str(raised.value)


def test_warm_up_is_deferred_until_a_supported_case(make_env, make_case, event_log):
    with make_env("LazyLoadingModel") as env:
        with pytest.raises(UnsupportedError, match=r"cannot take W\+→"):
            env.reset(options={"case": make_case(), "plan": "W+right:2"})
        assert not event_log.read_events("warmed")
        run_and_check_step(env, make_case())
        run_and_check_step(env, make_case())
        assert len(event_log.read_events("warmed")) == 1
        with pytest.raises(ModelError):
            run_and_check_step(env, make_case(prompt="raise"))
        run_and_check_step(env, make_case())
        assert len(event_log.read_events("warmed")) == 2


def test_first_warm_up_failure_raises_input_error(make_env, make_case):
    with (
        make_env("LazyLoadingModel", broken=True) as env,
        pytest.raises(InputError, match="the checkpoint is truncated"),
    ):
        generate_episode(env, make_agent("replay"), make_case(), 0)


def test_messages_round_trip_and_corruption_is_detected():
    arrays = [np.arange(24, dtype=np.float16).reshape(2, 3, 4)[:, ::2], np.zeros((0, 4)), np.array([True, False])]
    sent = io.BytesIO()
    worker.send_message(sent, b"token", {"arrays": arrays, "number": np.int64(7)})
    received = worker.receive_message(io.BytesIO(sent.getvalue()), b"token", io.BytesIO())
    assert received["number"] == 7
    assert all(a.dtype == b.dtype and np.array_equal(a, b) for a, b in zip(arrays, received["arrays"], strict=True))
    with pytest.raises(ValueError, match="checksum"):
        worker.receive_message(
            io.BytesIO(sent.getvalue()[:-12] + b"hello" + sent.getvalue()[-12:]), b"token", io.BytesIO()
        )
    with pytest.raises(TypeError, match="cannot serialize object"):
        worker.send_message(sent, b"token", object())
