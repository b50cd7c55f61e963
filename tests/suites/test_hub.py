"""Dataset download with the real Hub client, against a mock Hub on loopback."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

pytest.importorskip("huggingface_hub")

COMMIT, STALL = "a" * 40, "stall"
FILES = {
    "dataset/all_pack/metadata.csv": b"sample_id,first_frame_path,control_txt_path\ns,assets/a.png,memory_3.txt\n",
    "dataset/all_pack/assets/a.png": b"a frame",
    "videos/large.mp4": b"ignored",
}


class HubRequestHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        assert "EmbodiedCity/iWorld-Bench-Dataset" in self.path
        path, fault = self.server.fault
        if fault == STALL and path in self.path:
            return self.rfile.read()  # returns empty when the client disconnects
        if fault and path in self.path:
            self.send_response(fault[0])
            self.send_header("X-Error-Code", fault[1])
            self.end_headers()
            return b""
        if "/resolve/" in self.path:
            body = FILES[self.path.partition(f"{COMMIT}/")[2]]
        elif "/tree/" in self.path:
            body = json.dumps(
                [{"type": "file", "path": p, "size": len(c), "oid": compute_oid(c)} for p, c in FILES.items()]
            )
        else:
            body = json.dumps({"id": "x/y", "sha": COMMIT, "siblings": [{"rfilename": name} for name in FILES]})
        body = body.encode() if isinstance(body, str) else body
        self.send_response(200)
        for name, value in {
            "X-Repo-Commit": COMMIT,
            "ETag": f'"{compute_oid(body)}"',
            "Content-Length": len(body),
        }.items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


def compute_oid(content):
    return hashlib.sha1(content).hexdigest()


CLIENT_SCRIPT = """
import sys, time
from wmenv.errors import InputError
from wmenv.suites import hub, load_suite

time.sleep = lambda seconds: None  # the client's backoff
for timeout in sys.stdin:
    hub.HUB_TIMEOUT_SECONDS = float(timeout)
    try:
        (case,) = load_suite("iworld")
        print(case.id, open(case.image).read(), flush=True)
    except InputError as error:
        print(error, flush=True)
"""


@pytest.mark.slow
def test_download_is_complete_and_cached_copy_survives_hub_failures(tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), HubRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    hub_environment = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
    base_environment = {
        name: value for name, value in os.environ.items() if not name.upper().startswith(("HF_", "HTTP"))
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", CLIENT_SCRIPT], env=base_environment | hub_environment, **pipes
    ) as client:

        def load_with_fault(path="", fault=None):
            server.fault = path, fault
            print(0.2 if fault == STALL else 30, file=client.stdin, flush=True)
            return client.stdout.readline()

        assert "could not be downloaded (timed out)" in load_with_fault(fault=STALL)
        assert "could not be downloaded" in load_with_fault("/tree/", STALL)
        assert "gated, private or deleted" in load_with_fault(fault=(404, "RepoNotFound"))
        assert "gated, private or deleted" in load_with_fault("/resolve/", (403, "GatedRepo"))
        assert "could not be downloaded" in load_with_fault("a.png", (404, "EntryNotFound"))
        assert list(tmp_path.rglob("metadata.csv")) and "could not be downloaded" in load_with_fault(fault=(500, ""))
        assert (
            load_with_fault()
            == load_with_fault(fault=STALL)
            == load_with_fault(fault=(500, ""))
            == "s_memory_3 a frame\n"
        )
        server.shutdown()
        server.server_close()
        assert load_with_fault() == "s_memory_3 a frame\n"
    assert not list(tmp_path.rglob("large.mp4"))
