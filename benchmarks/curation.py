"""`wmenv cases`: the cost of frame statistics, time and memory scaling, and filter accuracy on spliced video.

Usage: python benchmarks/curation.py [--laps N] [VIDEO...]. The default videos are simulator episodes.
"""

import argparse
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

import av
import cv2
import numpy as np
from scoring import write_sim_video
from timing import decode_video, measure_command, measure_cpu_seconds

from wmenv.curation.config import CurationConfig
from wmenv.curation.frame_reader import read_analysis_frames
from wmenv.curation.frame_statistics import compute_frame_statistics, detect_dissolves
from wmenv.curation.segment_filter import filter_frames
from wmenv.curation.sources import find_sources
from wmenv.video import encode_video, open_video

SIZE, FPS = (416, 240), 16
FAST_ENCODING = {"crf": "23", "preset": "ultrafast"}
FAULTS = ("none", "black", "flash", "white flash", "blur", "jump")


def compute_statistics(video):
    return compute_frame_statistics(read_analysis_frames(*find_sources([video])))


def time_statistics(video):
    ratio = measure_cpu_seconds(lambda: compute_statistics(video), 2) / measure_cpu_seconds(
        lambda: decode_video(video), 2
    )
    height, width = next(iter(open_video(video))).shape[:2]
    print(f"| {video.name} | {width}x{height} | {ratio:.2f} |")


def splice_shots(shots, rng):
    """Inject one fault per shot. Yield (frame, label, (shot index, whether a jump has occurred))."""
    for shot_index, index in enumerate(rng.permutation(len(shots))):
        frames, fault = shots[index], FAULTS[shot_index % len(FAULTS)]
        start = int(rng.integers(1, len(frames) - 20))
        end = start + int(rng.integers(1, 4) if "flash" in fault else rng.integers(8, 20))
        for frame_index, frame in enumerate(frames):
            segment_id = shot_index, fault == "jump" and frame_index >= end
            if fault == "none" or not start <= frame_index < end:
                yield frame, "clean", segment_id
            elif fault != "jump":
                yield corrupt_frame(frame, fault, rng), fault, segment_id


def corrupt_frame(frame, fault, rng):
    if fault == "blur":
        return cv2.GaussianBlur(frame, (0, 0), rng.uniform(2.5, 6))
    gain = {"black": -255, "flash": int(rng.integers(60, 140)), "white flash": 255}[fault]
    return (frame.astype(int) + gain).clip(0, 255).astype(np.uint8)


def evaluate_filter(shots, seed, directory):
    frames, labels, segment_ids = zip(*splice_shots(shots, np.random.default_rng(seed)), strict=True)
    labels, segment_ids = np.array(labels), np.array(segment_ids)
    (directory / "spliced.mp4").write_bytes(encode_video(frames, FPS, FAST_ENCODING))
    statistics = compute_statistics(directory / "spliced.mp4")
    clips = filter_frames(statistics, statistics["time"], CurationConfig()).clips
    kept = np.zeros(len(labels), bool)
    counts = Counter()
    for first, last in clips:
        kept[first : last + 1] = True
        cut, jump = (segment_ids[first] != segment_ids[last]).tolist()
        counts.update(clips=1, cut=int(cut), jump=int(jump and not cut))
        counts.update({"black", "blur"} & set(labels[first : last + 1].tolist()))
    edges = np.flatnonzero((segment_ids[1:] != segment_ids[:-1]).any(axis=1) | (labels[1:] != labels[:-1])) + 1
    for start, end in pairwise([0, *edges, len(labels)]):
        if labels[start] == "clean" and end - start >= CurationConfig().shortest * FPS:
            counts.update(clean=int(end - start), kept=int(kept[start:end].sum()))
    return counts


def count_detected_dissolves(shots, count, directory):
    """Return how many of `count` dissolves between two shots, each 0.4 to 2 s long, are detected."""
    rng, found = np.random.default_rng(0), 0
    for _ in range(count):
        first, second = (shots[index] for index in rng.choice(len(shots), 2, replace=False))
        length = min(int(rng.uniform(0.4, 2) * FPS), len(first) - 8, len(second) - 8)
        weights = np.linspace(0, 1, length + 2)[1:-1]
        mixed = [
            cv2.addWeighted(first[n - length], 1 - weight, second[n], weight, 0) for n, weight in enumerate(weights)
        ]
        frames = [*first[-length - 8 : -length], *mixed, *second[length : length + 8]]
        (directory / "dissolve.mp4").write_bytes(encode_video(frames, FPS, FAST_ENCODING))
        found += detect_dissolves(compute_statistics(directory / "dissolve.mp4"), 1 / FPS)[8 + length // 2]
    return found


def loop_video(video, repeat_count, path):
    """Remux the packets of `video` to `path` `repeat_count` times, without re-encoding."""
    with av.open(str(video)) as source, av.open(str(path), "w") as output:
        stream = output.add_stream_from_template(source.streams.video[0])
        packets = [(packet, packet.pts, packet.dts) for packet in source.demux(video=0) if packet.size]
        length, time_base = sum(packet.duration for packet, _, _ in packets), packets[0][0].time_base
        for repeat_index in range(repeat_count):
            for source_packet, pts, dts in packets:
                packet = av.Packet(bytes(source_packet))
                packet.pts = pts + repeat_index * length
                packet.dts = dts + repeat_index * length
                packet.time_base = time_base
                packet.stream = stream
                packet.is_keyframe = source_packet.is_keyframe
                packet.duration = source_packet.duration
                output.mux(packet)
    return path


def measure_scaling(shots, laps, directory):
    """Time `wmenv cases` on a looped video. The loops are duplicates, so few clips are extracted at any length."""
    (directory / "lap.mp4").write_bytes(encode_video((frame for shot in shots[:4] for frame in shot), FPS))
    print(f"\n| Minutes of {SIZE[0]}x{SIZE[1]} at {FPS} fps | `wmenv cases` | CPU-s | Peak MB |\n|---|---|---|---|")
    for count in (laps, 10 * laps):
        video = loop_video(directory / "lap.mp4", count, directory / f"{count}.mp4")
        for stage, options in {"`--dry-run`": ["--dry-run"], "remaining stages": [], "again": []}.items():
            _, cpu, megabytes = measure_command("cases", video, "--out", directory / f"suite-{count}", *options)
            print(f"| {count * sum(map(len, shots[:4])) / FPS / 60:.1f} | {stage} | {cpu:.1f} | {megabytes:.0f} |")


def main(videos, laps, splices, directory):
    cv2.setNumThreads(1)
    programs = ("W+→:80", "←:80", "D+↑:80", "S+←:80", "A:80", "W+↓:80") if not videos else ()
    videos = videos or [
        write_sim_video(directory / f"sim{n}.mp4", program, 832, 480) for n, program in enumerate(programs)
    ]
    print("| Video | Size | Frame statistics, in decodes |\n|---|---|---|")
    for video in videos:
        time_statistics(video)
    shots = [[cv2.resize(frame, SIZE, interpolation=cv2.INTER_AREA) for frame in open_video(video)] for video in videos]
    counts = sum((evaluate_filter(shots, seed, directory) for seed in range(splices)), Counter())
    print(
        f"\nOf {counts['clips']} clips from spliced video, {counts['cut']} contain a cut, "
        f"{counts['black']} black frames, {counts['blur']} blur and {counts['jump']} a jump within one shot."
    )
    print(f"Of {counts['clean']} clean frames that are long enough, {counts['kept'] / counts['clean']:.1%} are kept.")
    print(f"Of {10 * splices} dissolves, {count_detected_dissolves(shots, 10 * splices, directory)} are found.")
    if laps:
        measure_scaling(shots, laps, directory)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="*", type=Path, help="each a single shot of more than 20 frames")
    parser.add_argument("--laps", type=int, default=1, help="loops in the shorter scaling video; 0 skips scaling")
    parser.add_argument("--splices", type=int, default=3, help="number of spliced videos")
    with tempfile.TemporaryDirectory() as name:
        main(**vars(parser.parse_args()), directory=Path(name))
