"""wmenv list"""

import click

from wmenv.worlds.published import PUBLISHED

KINDS = ("models", "suites", "agents", "metrics", "actions")


@click.command("list")
@click.argument("kind", required=False, type=click.Choice(KINDS))
def list_command(kind: str | None) -> None:
    """Show the models, suites, agents and metrics. `wmenv list actions` shows the 81 keyboard actions."""
    from wmenv.cli.output import print_table

    tables = {
        "models": _list_models,
        "suites": _list_suites,
        "agents": _list_agents,
        "metrics": _list_metrics,
        "actions": _list_actions,
    }
    for name in [kind] if kind else KINDS[:-1]:
        header, *rows = tables[name]()
        print_table(header, rows, text_columns=len(header))
        if name == "models":
            header, *rows = _list_published_models()
            print_table(header, rows, text_columns=len(header))


def _list_models() -> list[list[str]]:
    from wmenv.worlds.registry import format_env_id, list_models

    rows = (
        [name, format_env_id(name), entry.description] for name, entry in list_models().items() if name not in PUBLISHED
    )
    return [["model", "env id", ""], *rows]


def _list_published_models() -> list[list[str]]:
    rows = ([name, row.description, row.status, row.gpu_memory, row.setup] for name, row in PUBLISHED.items())
    return [["published model", "control", "status", "GPU memory", "requirements"], *rows]


def _list_suites() -> list[list[str]]:
    from wmenv.suites import SUITES
    from wmenv.suites.hub import DATASETS

    rows = ([name, str(len(suite.build_cases())), suite.description] for name, suite in SUITES.items())
    return [["suite", "cases", ""], *rows, *([name, "", dataset.description] for name, dataset in DATASETS.items())]


def _list_agents() -> list[list[str]]:
    from wmenv.agents import AGENTS, make_agent

    return [
        ["agent", ""],
        *([name, (make_agent(name).__doc__ or "").split(".")[0]] for name in AGENTS),
        ["FILE.py:NAME", "Custom: a class with `plan` and `act`"],
        ["policy:FILE", "A Stable-Baselines3 model's .zip, or a function of the frame as FILE.py:NAME"],
    ]


def _list_metrics() -> list[list[str]]:
    from wmenv.evaluators.metrics import METRICS

    rows = (
        [name, metric.category, "on request" if metric.on_request else "by default", metric.description]
        for name, metric in METRICS.items()
    )
    return [["metric", "category", "measured", ""], *rows]


def _list_actions() -> list[list[str]]:
    from wmenv.actions import KEYBOARD_ACTIONS
    from wmenv.encodings import as_text

    rows = (
        [str(i), str(action.keys), str(action.difficulty), as_text([action])]
        for i, action in enumerate(KEYBOARD_ACTIONS)
    )
    return [["index", "keys", "difficulty", "text"], *rows]
