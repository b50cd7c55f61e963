"""Creates built-in and custom agents by name."""

from pathlib import Path

from wmenv import plugins
from wmenv.agents.base import Agent
from wmenv.agents.custom import load_agent
from wmenv.agents.policy import Policy, load_sb3_policy
from wmenv.errors import InputError, make_unknown_name_error
from wmenv.io.storage import compute_fingerprint, hash_file, hash_source_tree
from wmenv.worlds.loaded_files import compute_loaded_file_digests

AGENTS = {
    "replay": "wmenv.agents.scripted:Replay",
    "go-and-return": "wmenv.agents.scripted:GoAndReturn",
    "look-away": "wmenv.agents.scripted:LookAway",
    "feedback": "wmenv.agents.feedback:Feedback",
    "traverse": "wmenv.agents.scripted:Traverse",
    "random": "wmenv.agents.random_agent:RandomKeys",
}


def make_agent(name: str) -> Agent:
    """Create an agent from a key of `AGENTS`, "file.py:Name", "module:Name", or a Stable-Baselines3 "file.zip"."""
    if name in AGENTS:
        return plugins.load_object(AGENTS[name])()
    reference = _resolve_reference(name)
    if reference.endswith(".zip"):
        return Policy(load_sb3_policy(reference))
    return load_agent(reference, is_policy=reference != name)


def compute_agent_digests(name: str) -> dict[str, str]:
    """Return digests of the source that determines the agent's actions, and of the weights that it names."""
    builtin_digests = {"wmenv's agents": hash_source_tree(Path(__file__).parent)}
    if name in AGENTS:
        return builtin_digests
    reference = _resolve_reference(name)
    if reference.endswith(".zip"):
        return builtin_digests | {"the policy": hash_file(Path(reference))}
    source_digest = compute_fingerprint(
        [hash_file(file) for file in plugins.find_source_files(reference)], plugins.parse_reference(reference)[1]
    )
    label = "the agent" if reference == name else "the policy"
    return builtin_digests | {label: source_digest} | compute_loaded_file_digests(reference, label)


def _resolve_reference(name: str) -> str:
    """Return the import reference or the zip path of a custom agent, without any "policy:" prefix."""
    reference = name.removeprefix("policy:")
    if reference.endswith(".zip"):
        if not (file := Path(reference).expanduser()).is_file():
            raise InputError(f"{reference}: no such file")
        return str(file)
    if plugins.is_import_reference(reference):
        return reference
    if name == "policy" or reference != name:
        raise InputError(
            f"agent {name!r} names no policy; use policy:MODEL.zip (Stable-Baselines3) or policy:FILE.py:NAME"
        )
    raise InputError(f"{make_unknown_name_error('agent', name, AGENTS)}; specify a custom agent as file.py:Name")
