import pickle
import random
import sys

import pytest

from wmenv import plugins
from wmenv.errors import InputError


@pytest.fixture(autouse=True)
def isolate_imports(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.chdir(tmp_path)
    yield
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


def test_load_object_caches_file_until_edited(tmp_path):
    (tmp_path / "plugin.py").write_text("class Plugin:\n    value = 1\n")
    assert plugins.load_object("plugin.py:Plugin") is plugins.load_object(f"{tmp_path}/plugin.py:Plugin")
    (tmp_path / "plugin.py").write_text("class Plugin:\n    value = 2\n")
    assert pickle.loads(pickle.dumps(plugins.load_object("plugin.py:Plugin")())).value == 2


def test_load_object_accepts_bom_crlf_and_special_characters_in_path(tmp_path):
    (directory := tmp_path / "mes modèles: 2").mkdir()
    (directory / "sibling.py").write_text("VALUE = 3\n")
    (directory / "my-agent.v2.py").write_bytes("\ufefffrom sibling import VALUE\r\nkeys = '→' * VALUE\r\n".encode())
    assert plugins.load_object(f"{directory}/my-agent.v2.py:keys") == "→→→"


def test_load_object_does_not_shadow_imported_module(tmp_path):
    (tmp_path / "random.py").write_text("value = 4\n")
    assert plugins.load_object("random.py:value") == 4 and sys.modules["random"] is random


def test_find_source_files_follows_sibling_imports(tmp_path):
    (tmp_path / "parts").mkdir()
    sources = {
        "plugin.py": "import json, first\ndef act():\n    from parts.deep import x\n",
        "first.py": "import second, plugin\n",
        "second.py": "",
        "parts/deep.py": "x = 1\n",
        "unused.py": "",
    }
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    assert set(plugins.find_source_files("plugin.py:act")) == {
        tmp_path / name for name in sources if name != "unused.py"
    }
    assert {"decoder.py", "encoder.py"} <= {file.name for file in plugins.find_source_files("json.decoder:JSONDecoder")}


@pytest.mark.parametrize(
    ("reference", "source", "message"),
    [
        ("plugin.py", "", "write file.py:Name or module:Name"),
        ("directory/plugin:Plugin", "", "write file.py:Name or module:Name"),
        ("absent.py:Plugin", "", "absent.py: no such file"),
        ("absent.inner:Plugin", "", "there is no module 'absent.inner'"),
        ("plugin.py:Plugni", "import json\nclass Plugin: ...", "has no 'Plugni'; it defines Plugin$"),
        ("plugin.py:Plugin", "\nimport absent", r"No module named 'absent' \(plugin.py, line 2\)$"),
        ("plugin.py:Plugin", "class Plugin(", r"SyntaxError.*\(plugin.py, line 1\)$"),
        ("plugin.py:Plugin", "raise SystemExit('two\\nlines')", "SystemExit: two lines"),
    ],
)
def test_load_object_reports_cause_of_failure(tmp_path, reference, source, message):
    (tmp_path / "plugin.py").write_text(source)
    with pytest.raises(InputError, match=message):
        plugins.load_object(reference)
