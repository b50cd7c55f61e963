import shutil

import pytest

from support.browser import start_chromium
from support.processes import RejectingJudge
from wmenv.cases import Case
from wmenv.checklists import Item
from wmenv.evaluators.protocols import Scoring
from wmenv.runs.runner import RunConfig, execute_run, prepare_run
from wmenv.suites import load_suite


@pytest.fixture(scope="session")
def browser():
    if not shutil.which("chromedriver"):
        pytest.skip("needs chromium and chromedriver")
    with start_chromium() as driver:
        yield driver


@pytest.fixture(scope="session")
def real_run(tmp_path_factory):
    """A scored run of `sim`, `sim-frozen` and `sim-sluggish` on a memory, a checklist and two camera cases."""
    output_directory = tmp_path_factory.mktemp("real")
    cases = [
        Case(id="back", scene="room:1", program="→:20 ←:20", prompt="</script><img src=x onerror=alert(1)>"),
        Case(id="asked", scene="room:2", program="W:32", checklist=[Item("a", "Is it <i>there</i>?", "evolved")]),
        *(case for case in load_suite("demo") if case.task == "camera"),
    ]
    models, scoring = ["sim", "sim-frozen", "sim-sluggish"], Scoring.choose(judge=RejectingJudge())
    run = RunConfig(
        models, cases, output_directory, settings={model: {"width": 208, "height": 120} for model in models}
    )
    assert all(result.is_measured for result in execute_run(prepare_run(run), scoring))
    return output_directory
