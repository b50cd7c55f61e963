"""Resuming, rescoring, comparing, reporting and page load for completed runs of 1 and 10 models on 4,902 cases.

Usage: python benchmarks/report.py [DIRECTORY]. If DIRECTORY is specified, its run is kept and reused.
Requires the `dev` extra and `chromedriver`.
"""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from selenium.webdriver.support.ui import WebDriverWait
from timing import measure_command
from timing_table import print_header, time_call, time_command

from wmenv.episodes import RECORD_FILENAME, VIDEO, read_episode
from wmenv.evaluators.protocols import Scoring
from wmenv.io.storage import encode_record
from wmenv.report.ratings import Rating, write_ratings
from wmenv.runs import episode_store, result_cache
from wmenv.runs.runner import RunConfig, prepare_run
from wmenv.suites import load_suite
from wmenv.worlds.registry import MODELS

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.browser import start_chromium

MODEL_NAMES = [name for name in MODELS if name.startswith("sim")][:10]
CASES_PER_GROUP, RATING_COUNT = 817, 100
CASES = load_suite("iworld-sim", CASES_PER_GROUP)


def populate_run(run, samples):
    """Write an episode for every case, as a copy of one of six real episodes with a random score."""
    templates, scoring_id, rng = {}, result_cache.compute_scoring_id(Scoring.choose()), np.random.default_rng(0)
    for directory in samples.glob("sim/*-000"):
        result = result_cache.read_cached_result(directory, episode_store.read_metadata(directory), scoring_id)
        templates[result.group] = read_episode(directory), result, directory / VIDEO
    for model_agent, case, _, directory, fingerprint in prepare_run(
        RunConfig(MODEL_NAMES, CASES, run, suite="iworld-sim")
    ).pending_jobs:
        (episode, result, video), model = templates[case.ranking_column], model_agent.model
        (directory / result_cache.RESULTS_DIRECTORY).mkdir(parents=True)
        os.link(video, directory / VIDEO)
        actions = {"asked": case.program, "applied": case.program}
        record = encode_record(replace(episode, model=model, case=case, fingerprint=fingerprint, **actions))
        (directory / RECORD_FILENAME).write_bytes(record)
        metadata = episode_store.parse_metadata(record, directory)
        score = round(100 * rng.beta(4 + MODEL_NAMES.index(model) ** 0.5, 2), 2)
        cached_result = result_cache.CachedResult(
            result=replace(result, model=model, case=case.id, score=score),
            record_digest=metadata.record_digest,
            video=metadata.video_stat,
            video_digest=None,
            packages=episode.machine,
        )
        (directory / result_cache.RESULTS_DIRECTORY / f"{scoring_id}.json").write_bytes(encode_record(cached_result))


def time_page_load(page):
    """Return the wall seconds and the page's CPU-seconds until the tables and first episodes are rendered."""
    with start_chromium() as browser:
        browser.get(page.parent.absolute().as_uri())  # excludes browser startup from the timing
        browser.execute_cdp_cmd("Performance.enable", {})
        start = time.perf_counter()
        browser.get(page.absolute().as_uri())
        is_rendered_script = "return document.querySelector('article')?.offsetHeight"
        WebDriverWait(browser, 60, 0.01).until(lambda _: browser.execute_script(is_rendered_script))
        wall = time.perf_counter() - start
        metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
        return wall, next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")


def time_run_commands(run, models, output_directory):
    count, target = len(models) * len(CASES), run if len(models) > 1 else run / models[0]
    run_options = [*(f"--model={model}" for model in models), "--suite", "iworld-sim", "--cases", CASES_PER_GROUP]
    time_command("wmenv run, of a finished run", count, "run", *run_options, "--out", run)
    time_command("wmenv score, of a scored run", count, "score", target)
    time_command("wmenv compare, of two such runs", count, "compare", target, target)
    if len(models) == 1:
        time_call("wmenv.compare, of two such runs", count, f"wmenv.compare({str(target)!r}, {str(target)!r})")
    shutil.rmtree(output_directory, ignore_errors=True)
    time_command("wmenv report, with 24 trajectory plots", count, "report", target, "--out", output_directory)
    rng, file = np.random.default_rng(0), output_directory.with_suffix(".csv")
    write_ratings(file, [Rating("", m, c.id, 0, *rng.integers(1, 6, 2)) for m in models for c in CASES[:RATING_COUNT]])
    time_command(
        f"  again, with {RATING_COUNT} ratings of each model",
        count,
        "report",
        target,
        "--out",
        output_directory,
        "--ratings",
        file,
    )
    page = output_directory / "index.html"
    wall, cpu = time_page_load(page)
    print(f"  its {page.stat().st_size / 1e6:.1f} MB page opens in {wall:.1f} s, and {cpu:.1f} CPU-seconds")


def main(directory):
    if not (run := directory / "run").exists():
        measure_command("run", "--model", "sim", "--suite", "iworld-sim", "--cases", 1, "--out", directory / "samples")
        populate_run(run, directory / "samples")
    print_header()
    for models in (MODEL_NAMES[:1], MODEL_NAMES):
        time_run_commands(run, models, directory / "report")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(sys.argv[1] if sys.argv[1:] else name))
