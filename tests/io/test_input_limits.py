"""Input over a limit is rejected immediately. All commands run in one subprocess with memory and CPU time limits."""

import json
import struct
import subprocess
import sys
import zipfile
import zlib
from itertools import repeat

import av
import cv2
import numpy as np
import pytest
from PIL import Image

import wmenv
from wmenv.errors import InputError
from wmenv.programs import Program
from wmenv.video import encode_video

LIMITED_RUNNER_SCRIPT = """
import contextlib, io, json, re, resource, sys, time
import wmenv.runs.runner, wmenv.api.path_scoring, wmenv.api.camera_estimation
from wmenv.cli import main

def read_memory_mb(field):
    return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10

resource.setrlimit(resource.RLIMIT_AS, [read_memory_mb("VmSize") + 2000 << 20] * 2)
resource.setrlimit(resource.RLIMIT_CPU, [60, 60])
for line in sys.argv[1:]:
    open("/proc/self/clear_refs", "w").write("5")  # resets the peak RSS
    output, before, start = io.StringIO(), read_memory_mb("VmRSS"), time.process_time()
    with contextlib.redirect_stderr(output), contextlib.redirect_stdout(output):
        status = main(line.split())
    print(json.dumps([status, output.getvalue(), time.process_time() - start, read_memory_mb("VmHWM") - before]))
"""
RUN_COMMAND = "run --model photo --out run --suite"
EXPECTED_ERRORS = {
    "score wide.mp4": "8200x16 are too large: the maximum side is 8192",
    "pose vast.gif --out a.txt": "too large",
    "score wide-frames": "8200x16 are too large",
    "score two-hours.mp4": "over 50,000 frames",
    "pose two-hours.mkv --out a.txt": "over 50,000 frames",
    "score clip.mp4 --program W --subject 60000.png": "150 megapixels",
    "score clip.mp4 --program W --subject 13000.png": "150 megapixels",
    "score clip.mp4 --program W --subject 30000.jpg": "150 megapixels",
    "score clip.mp4 --program W:999999999999": "1,000,000 steps",
    "score clip.mp4 --program W:" + "9" * 5000: "1,000,000 steps",
    "score clip.mp4 --camera long.txt": "over 100,000 lines",
    "score clip.mp4 --camera vast.txt": "the maximum is 500 MB",
    "score clip.mp4 --program W --poses vast.npz": "the maximum is 4 GB",
    "score clip.mp4 --program W --masks vast.npy": "not an .npz archive",
    f"{RUN_COMMAND} many-keys": "1,000,000 steps",
    f"{RUN_COMMAND} long-episode": "50,000 frames",
    f"{RUN_COMMAND} vast-frame": "150 megapixels",
    f"{RUN_COMMAND} nested": "nested too deeply",
}


def make_png_header(side):
    def pack_chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    parts = b"IHDR" + struct.pack(">IIB4x", side, side, 1), b"IDAT" + zlib.compress(bytes(99_999)), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(pack_chunk, parts))


def write_long_video(path, frame_count):
    with av.open("clip.mp4") as source, av.open(path, "w") as output:
        stream, (keyframe, delta_frame, _) = output.add_stream_from_template(source.streams.video[0]), source.demux()
        for index in range(frame_count):
            packet = av.Packet(bytes(delta_frame if index else keyframe))
            packet.stream, packet.time_base, packet.is_keyframe = stream, keyframe.time_base, not index
            packet.pts = packet.dts = index * keyframe.duration
            output.mux(packet)


def write_oversized_inputs(directory):
    small, wide = np.zeros((2, 32, 32, 3), np.uint8), np.zeros((2, 16, 8200, 3), np.uint8)
    Image.fromarray(small[0]).save(directory / "small.gif")
    jpeg, gif = cv2.imencode(".jpg", small[0])[1].tobytes(), (directory / "small.gif").read_bytes()
    case = {"id": "a", "instruction": "Go.", "program": "W:9", "subject_box": [1, 1, 9, 9]}
    files = {
        "clip.mp4": encode_video(small, 16),
        "wide.mp4": encode_video(wide, 16),
        "vast.gif": gif[:6] + struct.pack("<HH", 16_000, 16_000) + gif[10:],
        **{f"wide-frames/{n}.png": cv2.imencode(".png", wide[n])[1].tobytes() for n in (0, 1)},
        "60000.png": make_png_header(60_000),
        "13000.png": make_png_header(13_000),
        "30000.jpg": jpeg.replace(struct.pack(">BHH", 8, 32, 32), struct.pack(">BHH", 8, 30_000, 30_000)),
        "long.txt": b"0 1 1 1 1 0 0 1 0 0 0 0 1 0 0 0 0 1 0\n" * 1_000_000,
        "many-keys/T2/cases.jsonl": json.dumps(case | {"program": "W S " * 600_000}).encode(),
        "long-episode/T2/cases.jsonl": json.dumps(case | {"program": "W:900000"}).encode(),
        "long-episode/T2/frames/a.jpg": jpeg,
        "vast-frame/T2/cases.jsonl": json.dumps(case).encode(),
        "vast-frame/T2/frames/a.png": make_png_header(30_000),
        "nested/T2/cases.jsonl": b"[" * 1_000_000,
    }
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    for name in ("two-hours.mp4", "two-hours.mkv"):
        write_long_video(name, 2 * 3600 * 16)
    with (directory / "vast.txt").open("wb") as sparse:
        sparse.truncate(10**10)
    with (directory / "vast.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "|b1", "fortran_order": False, "shape": (60_000,) * 3})
    with zipfile.ZipFile(directory / "vast.npz", "w") as archive:
        archive.write(directory / "vast.npy", "data.npy")
        archive.getinfo("data.npy").file_size = 60_000**3


@pytest.mark.slow
def test_cli_rejects_oversized_input_with_bounded_time_and_memory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_oversized_inputs(tmp_path)
    process = subprocess.run(
        [sys.executable, "-c", LIMITED_RUNNER_SCRIPT, *EXPECTED_ERRORS], capture_output=True, text=True
    )
    assert (process.returncode, process.stderr) == (0, "")
    for (command, expected_message), line in zip(EXPECTED_ERRORS.items(), process.stdout.splitlines(), strict=True):
        status, output, seconds, megabytes = json.loads(line)
        assert status and expected_message in output and seconds < 5 and megabytes < 300, (command, line)


@pytest.mark.parametrize(
    ("frames", "expected_message"),
    [
        (repeat(np.zeros((16, 16, 3), np.uint8)), "over 50,000 frames"),
        (np.broadcast_to(np.uint8(0), (10**9, 16, 16, 3)), "over 50,000 frames"),
        (np.broadcast_to(np.uint8(0), (2, 60_000, 60_000, 3)), "too large"),
    ],
)
def test_score_rejects_oversized_in_memory_frames(frames, expected_message):
    with pytest.raises(InputError, match=expected_message):
        wmenv.score(frames)


def test_program_step_limit_applies_to_concatenation_and_from_poses():
    half = Program.parse("W:500001")
    for build_program in (lambda: half + half, lambda: Program.from_poses(np.broadcast_to(np.eye(4), (10**9, 4, 4)))):
        with pytest.raises(InputError, match="1,000,000 steps"):
            build_program()
