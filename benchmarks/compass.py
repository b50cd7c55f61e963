"""The cost of subject control, terrain geometry and judging, and the first two metrics' values on the simulator.

Usage: python benchmarks/compass.py [VIDEO X0,Y0,X1,Y1]... times simulator clips, and each VIDEO with its subject
box. The exit status is 1 if any clip costs more than 20 decodes.
python benchmarks/compass.py --cases N scores N cases of each task with the simulator and its faulty variants.
python benchmarks/compass.py --local MODEL times a local judge, which requires the neural extra.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import fmean

import cv2
from timing import decode_video, measure_command, measure_cpu_seconds

import wmenv
from wmenv.agents import Replay
from wmenv.checklists import Item
from wmenv.evaluators.judges import Inquiry, make_judge
from wmenv.runs.generation import generate_episode
from wmenv.suites import load_suite
from wmenv.video import encode_video, open_video

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import chat_server

MAX_DECODES = 20
TIMED_CASES = ("subject-002", "terrain-000", "terrain-001")  # a dog, a slope in first person, stairs in third
QUESTIONS = tuple(Item(str(index), f"Is frame {index} clear?", "legible") for index in range(50))
LOOK_AWAY_CASE = wmenv.Case(
    id="look-away", scene="candle:0", program="→:15 ←:15", task="state", checklist=QUESTIONS[:5]
)


def record_episode(case):
    return generate_episode(wmenv.WorldEnv("sim"), Replay(), case, 0)


def time_in_decodes(label, clip, **options):
    """Time all default metrics and gates, including decoding. Return whether the cost is within MAX_DECODES."""
    frame_count, decode_seconds = decode_video(clip), measure_cpu_seconds(partial(decode_video, clip))
    cost = measure_cpu_seconds(partial(wmenv.score, clip, **options), 2)
    print(f"{label:<28}{frame_count:>7}{cost:>8.2f}{cost / decode_seconds:>9.1f}", flush=True)
    return cost <= MAX_DECODES * decode_seconds


def time_scoring(directory, arguments):
    print(f"{'wmenv.score':<28}{'frames':>7}{'CPU-s':>8}{'decodes':>9}")
    is_within_target = []
    for case in (case for case in load_suite("compass-sim") if case.id in TIMED_CASES):
        (clip := directory / "sim.mp4").write_bytes(record_episode(case).video)
        is_within_target.append(
            time_in_decodes(case.scene, clip, program=case.program, subject=case.subject, terrain=case.terrain)
        )
    for name, box in zip(arguments[::2], arguments[1::2], strict=True):
        is_within_target.append(time_in_decodes(Path(name).name, Path(name), program="W", subject=box, terrain="slope"))
    return all(is_within_target)


def time_cli(label, size, *arguments):
    _, cpu, megabytes = measure_command(*arguments)
    print(f"{label:<28}{size:>7}{cpu:>8.2f}{megabytes:>9.0f}", flush=True)


def time_lengths(directory):
    """Time a forward-and-back walk, repeated once and ten times."""
    episode = record_episode(wmenv.Case(id="walk", scene="subject:0", program="W:48"))
    frames, box = list(open_video(episode.video)), ",".join(f"{edge:.0f}" for edge in episode.truth["subject_box"][0])
    print(f"\n{'wmenv score':<28}{'frames':>7}{'CPU-s':>8}{'peak MB':>9}")
    for repeat_count in (1, 10):
        walk = frames[:1] + (frames[1:] + frames[-2::-1]) * repeat_count
        (clip := directory / "laps.mp4").write_bytes(encode_video(walk, 16))
        options = "--program", " ".join(["W:48 S:48"] * repeat_count), "--subject", box, "--terrain", "bridge"
        time_cli("--subject --terrain", len(walk), "score", clip, *options)


def time_judge(label, judge, frames, items=LOOK_AWAY_CASE.checklist):
    cost = measure_cpu_seconds(partial(judge.answer, Inquiry(frames, "A candle burns.", items)), 3)
    print(f"{label:<28}{len(items):>7}{cost:>8.3f}", flush=True)


def sample_judge_frames():
    frames = list(open_video(record_episode(LOOK_AWAY_CASE).video))
    return [cv2.resize(frames[index * (len(frames) - 1) // 9], (640, 360)) for index in range(10)]


def time_server(directory):
    """Time the client against a zero-latency mock server. In-process timings include its request parsing."""
    server = chat_server.start_chat_server([chat_server.make_answer_reply(*["yes"] * len(QUESTIONS))], delay=0)
    frames = sample_judge_frames()
    print(f"\n{'Judge.answer, on loopback':<28}{'items':>7}{'CPU-s':>8}")
    time_judge("1 sample", make_judge(server.spec), frames)
    time_judge("1 sample", make_judge(server.spec), frames, QUESTIONS)
    time_judge("3 samples", make_judge(server.spec, draws=3), frames)
    time_judge("from the cache", make_judge(server.spec, cache=directory / "answers"), frames)
    print(f"\n{'wmenv score, stored episodes':<28}{'count':>7}{'CPU-s':>8}{'peak MB':>9}")
    episode = record_episode(LOOK_AWAY_CASE)
    for count in (1, 10):
        for index in range(count):
            episode.save_to(directory / f"run-{count}" / str(index))
        for label, judge in (("--judge truth", "truth"), ("--judge MODEL@URL", server.spec)):
            time_cli(label, count, "score", directory / f"run-{count}", "--judge", judge, "--workers", 1)


def time_local(model):
    judge, frames = make_judge(f"local:{model}"), sample_judge_frames()
    print(f"{'Judge.answer, local':<28}{'items':>7}{'CPU-s':>8}")
    for items in (QUESTIONS[:1], QUESTIONS[:5]):
        time_judge(Path(model).name, judge, frames, items)


def print_metric_values(count):
    cases = load_suite("compass-sim", count)
    walks = [case for case in cases if case.task == "subject"]
    crossings = [case for case in cases if case.terrain and case.terrain.kind != "wall"]
    climbs = [case for case in crossings if case.terrain.height]
    for model, metric, selected_cases in (
        ("sim", "subject_control", walks),
        ("sim-push-in", "subject_control", walks),
        ("sim", "terrain_geometry", crossings),
        ("sim-floaty", "terrain_geometry", climbs),
    ):
        values = [result.metrics[metric] for result in wmenv.evaluate(model, selected_cases, metrics=metric).results]
        print(
            f"{model}, {metric}, {len(values)} cases: mean {fmean(values):.3f}, {min(values):.2f} to {max(values):.2f}"
        )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    if sys.argv[1:2] == ["--cases"]:
        print_metric_values(int(sys.argv[2]))
    elif sys.argv[1:2] == ["--local"]:
        time_local(sys.argv[2])
    else:
        with tempfile.TemporaryDirectory() as name:
            is_within = time_scoring(Path(name), sys.argv[1:])
            time_lengths(Path(name))
            time_server(Path(name))
        sys.exit(not is_within)
