"""Each command and library call once, on a small input and on one that is ten times as large.

Usage: python benchmarks/commands.py [DIRECTORY [WORD...]]. DIRECTORY keeps the inputs for later calls, and the
words select the rows that contain any of them. The unit of input is one `sim` episode of 81 frames at 416x240.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from timing import measure_command, measure_process

import wmenv
from wmenv.episodes import VIDEO
from wmenv.suites import load_suite

SUITE = "--suite demo --task control --cases {scale}"
SUITE_CASES = "load_suite('demo', {scale})[:{scale}]"
# The size of a video is its frame count; that of a run, its episode count.
COMMANDS = {
    "score": "score {video} --program {program}",
    "score --reference": "score {video} --program {program} --reference {reference}",
    "score --overlay": "score {video} --program {program} --overlay {out}.mp4",
    "pose": "pose {video} --out {out}.txt",
    "run": f"run --model sim {SUITE} --out {{out}}",
    "report": "report {run} --out {out}",
    "export --suite": f"export {SUITE} --out {{out}}",
    "score --suite --out": f"score {{videos}} {SUITE} --out {{out}}",
    "export RUN": "export {run} --out {out}",
    "collect": "collect --model sim --episodes {scale} --out {out}",
    "cases": "cases {videos} --out {out} --size 416x240",
    "check, scaling the pixels": "check sim --set width={width} --set height={height}",
}
CALLS = {
    "wmenv.score": "wmenv.score('{video}', '{program}')",
    "wmenv.score(reference=)": "wmenv.score('{video}', '{program}', reference='{reference}')",
    "wmenv.score(overlay=)": "wmenv.score('{video}', '{program}', overlay='{out}.mp4')",
    "wmenv.evaluate": f"from wmenv.suites import load_suite; wmenv.evaluate('sim', {SUITE_CASES})",
}
ROW_FORMAT = "{:<28}" + "{:>14}" * 6


def prepare_inputs(directory, scale):
    """Write the inputs unless they exist, and return the fields of the templates."""
    program, run, videos = f"→:{80 * scale}", directory / "run", directory / "videos"
    if not directory.exists():
        case = wmenv.Case(id="turn", scene="street:1", program=wmenv.Program.parse(program), task="control")
        for model in ("sim", "sim-drifting"):
            wmenv.evaluate(model, [case], protocol="iworld", metrics="color_temperature", out=directory / "long")
        wmenv.evaluate("sim", load_suite("demo", scale)[:scale], out=run)
        videos.mkdir()
        for video in run.glob(f"sim/*/{VIDEO}"):
            shutil.copy(video, videos / f"{video.parent.name}.mp4")
    video, reference = (directory / "long" / model / "turn" / VIDEO for model in ("sim", "sim-drifting"))
    width, height = (2 * round(side * scale**0.5 / 2) for side in (416, 240))
    paths = {"video": video, "reference": reference, "run": run, "videos": videos}
    return paths | {"program": program, "scale": scale, "width": width, "height": height}


def measure_row(name, fields):
    with tempfile.TemporaryDirectory() as directory:
        fields = fields | {"out": Path(directory, "out")}
        if name in CALLS:
            return measure_process(sys.executable, "-c", "import wmenv; " + CALLS[name].format(**fields))
        return measure_command(*(word.format(**fields) for word in COMMANDS[name].split()))


def main(directory, words):
    inputs = [prepare_inputs(directory / str(scale), scale) for scale in (1, 10)]
    measure_row("score --reference", inputs[0])  # fills numba's cache
    print(ROW_FORMAT.format("", "seconds", "CPU-s", "MB", "10x: seconds", "CPU-s", "MB"))
    for name in COMMANDS | CALLS:
        if not words or any(word in name for word in words):
            values = [value for fields in inputs for value in measure_row(name, fields)]
            print(ROW_FORMAT.format(name, *(f"{value:.1f}" for value in values)), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if sys.argv[1:] else temporary), sys.argv[2:])
