import pickle
import subprocess
import sys

import pytest

from wmenv.errors import InputError, UnmeasurableError
from wmenv.evaluators.judges import local_vlm, make_judge
from wmenv.evaluators.judges.credentials import read_api_key
from wmenv.evaluators.judges.registry import check_judge_specs

NAMES_BY_SPEC = {
    "gpt-4o@https://api.openai.com/v1/": "gpt-4o@https://api.openai.com/v1 draws=3",
    "qwen2.5vl:7b@http://localhost:11434/v1": "qwen2.5vl:7b@http://localhost:11434/v1 draws=3",
    "local:HuggingFaceTB/SmolVLM-256M-Instruct": "local:HuggingFaceTB/SmolVLM-256M-Instruct",
    "person": "person",
}


@pytest.mark.parametrize("spec", NAMES_BY_SPEC)
def test_judge_pickles_with_its_name_and_without_its_key(spec, tmp_path, monkeypatch):
    monkeypatch.setenv("WMENV_JUDGE_KEY", "hunter2")
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2")
    pickled = pickle.dumps(make_judge(spec, draws=3, cache=tmp_path / "answers"))
    assert pickle.loads(pickled).name == NAMES_BY_SPEC[spec]
    assert b"hunter2" not in pickled
    assert not (tmp_path / "answers").exists()


@pytest.mark.parametrize(
    "spec",
    [
        "",
        "gpt-4o",
        "local:",
        "m@http:///v1",
        "m@http://two..dots/v1",
        "m@http://host/\x00",
        "m@http://host:hunter2/v1",
        "m@http://[hunter2/v1",
        "https://me:hunter2@host/v1",
        "m@https://me:hunter2@host/v1",
        "m@https://host/v1?key=hunter2",
    ],
)
def test_invalid_spec_is_rejected_without_echoing_it(spec):
    with pytest.raises(InputError) as raised:
        make_judge(spec)
    assert "hunter2" not in str(raised.value)


def test_make_judge_rejects_zero_draws():
    with pytest.raises(InputError, match=r"draws.*0"):
        make_judge("person", draws=0)


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://api.openai.com/v1", "openai-key"),
        ("https://eu.api.openai.com/v1", "openai-key"),
        ("http://api.openai.com/v1", "default-key"),
        ("https://api.openai.com.example/v1", "default-key"),
        ("https://notapi.openai.com/v1", "default-key"),
    ],
)
def test_openai_key_is_used_only_for_openai_hosts(url, key, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "openai-key")
    monkeypatch.setenv("WMENV_JUDGE_KEY", "default-key\n")
    assert read_api_key(url) == key


def test_default_key_is_never_sent_to_two_hosts(monkeypatch):
    specs = ["a@https://one.example/v1", "b@https://one.example/v1", "c@http://my-box:8000/v1", "person"]
    monkeypatch.setenv("WMENV_JUDGE_KEY", "default-key")
    check_judge_specs(specs[:2])
    with pytest.raises(InputError, match="WMENV_JUDGE_KEY_ONE_EXAMPLE, WMENV_JUDGE_KEY_MY_BOX"):
        check_judge_specs(specs)
    monkeypatch.delenv("WMENV_JUDGE_KEY")
    monkeypatch.setenv("WMENV_JUDGE_KEY_ONE_EXAMPLE", "host-key")
    check_judge_specs(specs)
    assert (read_api_key("https://one.example/v1"), read_api_key("http://my-box:8000/v1")) == ("host-key", "")


@pytest.mark.parametrize(
    ("spec", "module", "extra"), [("m@http://localhost/v1", "openai", "judge"), ("local:m", "transformers", "neural")]
)
def test_missing_extra_error_gives_install_command(spec, module, extra, inquiry, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UnmeasurableError, match=rf"pip install 'wmenv\[{extra}\]'"):
        make_judge(spec).answer(inquiry)


@pytest.mark.slow
def test_make_judge_imports_no_heavy_dependency():
    script = f"""
import sys
from wmenv.evaluators.judges import make_judge
names = [make_judge(spec).name for spec in {list(NAMES_BY_SPEC)}]
print(sorted({{"openai", "torch", "transformers"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_local_judge_name_changes_with_weights(tmp_path):
    names = []
    for weights in (b"before", b"before", b"after"):
        (tmp_path / "model.safetensors").write_bytes(weights)
        local_vlm.hash_model_directory.cache_clear()  # as in a new process
        names.append(make_judge(f"local:{tmp_path}").name)
    assert names[0] == names[1] != names[2]
