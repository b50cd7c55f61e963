"""Every weight file and default value that affects a video is recorded."""

import pytest

from support.processes import MODEL_SOURCE, make_suite
from wmenv.agents.registry import compute_agent_digests
from wmenv.worlds.loader import describe_model


@pytest.fixture
def compute_digests(tmp_path):
    (tmp_path / "any_settings.py").write_text("def Model(**settings): ...")
    return lambda settings: describe_model(f"{tmp_path}/any_settings.py:Model", settings | {"launcher": "none"}).digests


@pytest.mark.parametrize(
    ("name", "file", "is_input"),
    [
        ("model_path", "unet/model.safetensors", True),
        ("pretrained_model_name_or_path", "scheduler/scheduler_config.json", True),
        ("checkpoint", "__0_0.distcp", True),
        ("checkpoint", "params/0.0", True),
        ("backbone", "pytorch_model.bin", True),
        ("checkpoint", "train.log", False),
        ("model_path", ".git/index", False),
        ("backbone", "notes.json", False),
        ("output_dir", "latents.pt", False),
        ("model_cache_dir", "other.safetensors", False),
    ],
)
def test_digest_covers_input_files_under_any_setting_name(compute_digests, tmp_path, name, file, is_input):
    (path := tmp_path / "directory" / file).parent.mkdir(parents=True)
    path.write_text("1")
    before = compute_digests(settings := {name: str(tmp_path / "directory")})
    path.write_text("2")
    assert (compute_digests(settings) != before) == is_input


def test_digest_covers_nested_settings_and_linked_directories(compute_digests, tmp_path):
    for directory in ("pipeline", "shared"):
        (tmp_path / directory).mkdir()
    (tmp_path / "pipeline" / "vae").symlink_to(tmp_path / "shared")
    (tmp_path / "shared" / "cycle").symlink_to(tmp_path / "pipeline")
    (weights := tmp_path / "shared" / "vae.pt").write_text("1")
    before = compute_digests(settings := {"parts": {"base": [str(tmp_path / "pipeline")]}, "prompt": "~word " * 999})
    weights.write_text("2")
    assert compute_digests(settings) != before


@pytest.mark.parametrize(
    ("statement", "is_input"),
    [
        ("torch.load('weights.pt', map_location='cpu')", True),
        ("path = Path(__file__).parent / 'weights.pt'; network.load_state_dict(load_file(filename=path))", True),
        ("torch.save(latents, 'weights.pt'); torch.load('weights.pt')", False),
    ],
)
def test_digests_cover_weights_that_the_source_loads(tmp_path, statement, is_input):
    (tmp_path / "loading.py").write_text(f"def Model():\n    {statement}")
    reference, digests = f"{tmp_path}/loading.py:Model", []
    for content in ("1", "2"):
        (tmp_path / "weights.pt").write_text(content)
        digests.append((compute_agent_digests(reference), describe_model(reference, {"launcher": "none"}).digests))
    assert [before != after for before, after in zip(*digests, strict=True)] == [is_input, is_input]


@pytest.mark.slow
def test_resume_compares_default_values(cli, tmp_path, monkeypatch):
    command = [*make_suite(tmp_path, 1), "--out", tmp_path / "run"]
    (tmp_path / "model" / "slide.py").write_text(MODEL_SOURCE.replace("shade=0", "shade=int(os.environ['SHADE'])"))
    monkeypatch.setenv("SHADE", "1")
    assert cli(*command).status == 0
    monkeypatch.setenv("SHADE", "2")
    assert "the default shade=1, not the default shade=2" in cli(*command).err
    assert cli(*command, "--set", "shade=1").status == 0
