"""Factories for stored runs with specified scores and no videos."""

import json

from msgspec.structs import replace

from wmenv.cases import Case
from wmenv.episodes import Episode, Recording
from wmenv.results import Result
from wmenv.runs import episode_store, manifest, result_cache

DEFAULT_RESULT = Result(task="control", status="scored", score=0, protocol="wmenv/1", estimator="ours")


def make_case(index, **fields):
    return Case(**{"id": f"case-{index}", "scene": f"room:{index}", "program": "W:4"} | fields)


def write_fake_run(run, model, scores, cases=None, *, expected=None, seed=0, scoring="old", **fields):
    """Write a run. A score is a number or a dict of result fields. Another `scoring` id adds further results."""
    model_directory = episode_store.get_model_directory(run, model, None)
    cases = cases or list(map(make_case, range(expected or len(scores))))
    columns = {episode_store.format_episode_name(case.id): case.ranking_column for case in cases}
    episode_manifest = manifest.EpisodeManifest(suite="made-up", suite_digest="", episodes=columns)
    manifest.initialize_model_directory(
        model_directory, manifest.GenerationConfig(model=model, digests={"source": "0"}, seed=seed), episode_manifest
    )
    for case, score in zip(cases, scores, strict=False):
        directory = model_directory / episode_store.format_episode_name(case.id)
        episode = Episode(model=model, case=case, seed=seed, asked=case.program, applied=case.program, seconds=2.0)
        Recording(episode).save_to(directory)
        defaults = {"model": model, "case": case.id, "seed": seed, "task": episode.task, "group": episode.group}
        result = replace(DEFAULT_RESULT, **defaults | fields | (score if isinstance(score, dict) else {"score": score}))
        result_cache.write_cached_result(directory, episode_store.read_metadata(directory), scoring, result, {})
    return model_directory


def read_report_tables(report):
    """Return the rows of each report table as dicts, by table name."""
    tables = json.loads((report / "tables" / "tables.json").read_text())["tables"]
    return {
        name: [dict(zip(table["columns"], row, strict=True)) for row in table["rows"]] for name, table in tables.items()
    }
