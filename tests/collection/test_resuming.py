import pytest

MODEL_SOURCE = """
import numpy as np

class Rolling:
    spec = {"control": "keys", "width": 64, "height": 48}

    def __init__(self, model_path):
        pass

    def reset(self, start):
        self.image = start.image

    def generate(self, control):
        self.image = np.roll(self.image, 1, axis=1)
        return self.image[None]
"""

AGENT_SOURCE = """
def choose(frame):
    return "W"
"""


@pytest.mark.slow
def test_collection_does_not_resume_over_a_changed_agent(cli, tmp_path):
    (source := tmp_path / "collecting_policy.py").write_text(AGENT_SOURCE)
    command = ["collect", "--model", "sim", "--set", "width=64", "--set", "height=48", "--steps", 2]
    command += ["--agent", f"{source}:choose", "--out", tmp_path / "out", "--episodes"]
    assert cli(*command, 1).status == cli(*command, 2).status == 0
    source.write_text(AGENT_SOURCE.replace('"W"', '"A"'))
    call = cli(*command, 3)
    assert call.status == 2 and "was collected with another version of the agent" in call.err


@pytest.mark.slow
def test_collection_does_not_resume_over_changed_weights(cli, tmp_path):
    (tmp_path / "rolling.py").write_text(MODEL_SOURCE)
    (weights := tmp_path / "weights.pt").write_bytes(b"first")
    command = ["collect", "--model", f"{tmp_path / 'rolling.py'}:Rolling", "--steps", 4, "--out", tmp_path / "out"]
    command += ["--set", f"model_path={weights}", "--set", "launcher=none", "--episodes"]
    assert cli(*command, 1).status == cli(*command, 2).status == 0
    weights.write_bytes(b"second")
    call = cli(*command, 3)
    assert call.status == 2 and "was collected with another version of" in call.err
