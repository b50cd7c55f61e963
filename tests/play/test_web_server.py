"""The server of `wmenv play --web`, through HTTP and WebSocket clients."""

import http.client
import json
import re
import signal
import socket
import subprocess
import sys
import time
from base64 import b64encode
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from support.play_models import FakeModel
from support.processes import wait_until
from wmenv.episodes import read_episode
from wmenv.play.web import client, uploads
from wmenv.play.web import server as server_module
from wmenv.play.web.http_handler import PAGE_DIRECTORY
from wmenv.play.web.updates import UpdateEncoder


def request_path(server, path, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request("GET", path.replace("TOKEN", server.url.split("/")[3]), headers=headers)
    response = connection.getresponse()
    return response.status, response.read().decode()


def open_socket(url, **options):
    address = urlsplit(url)
    options = {"origin": f"http://{address.netloc}"} | options
    sock = socket.create_connection((address.hostname, address.port))  # ignores any proxy in the environment
    return connect(f"ws://{address.netloc}{address.path}socket", sock=sock, **options)


def send_message(connection, message_type, **fields):
    connection.send(json.dumps({"type": message_type, **fields}))


def receive_update(connection, should_acknowledge=True):
    data = connection.recv(60)
    if should_acknowledge:
        send_message(connection, "ack")
    return json.loads(data[4 : 4 + int.from_bytes(data[:4])])


def receive_error(connection):
    while not (replies := receive_update(connection)["replies"]):
        pass
    return replies[0]["error"]


def encode_png(width, height):
    return cv2.imencode(".png", np.full((height, width, 3), 200, np.uint8))[1].tobytes()


def test_requests_need_the_token_a_loopback_host_and_the_same_origin(start_server):
    server, _ = start_server(FakeModel())
    for path in ("/", "/main.js", "/socket", "/wrong/", "/TOKENx/", "/%C3%A9/"):
        assert request_path(server, path)[0] == 403
    assert request_path(server, "/TOKEN/", Host="example.com")[0] == 403
    assert request_path(server, "/TOKEN/", Origin="http://example.com")[0] == 403
    assert request_path(server, "/TOKEN/../server.py")[0] == 404
    assert request_path(server, "/TOKEN")[0] == 307
    assert request_path(server, "/TOKEN/", Host="localhost:9000", Origin="http://localhost:9000")[0] == 200
    assert "--accent" in request_path(server, "/TOKEN/theme.css")[1]
    for origin in (None, "null", "http://example.com", f"http://127.0.0.1:{server.port + 1}"):
        with pytest.raises(InvalidStatus, match="403"):
            open_socket(server.url, origin=origin)


def test_page_refers_to_no_other_host():
    assert not [path for path in PAGE_DIRECTORY.iterdir() if re.search(r"https?://", path.read_text("utf-8"))]


def test_unacknowledged_client_receives_only_the_latest_frame(start_server, monkeypatch):
    monkeypatch.setattr(client, "INPUT_TIMEOUT_SECONDS", 600)
    server, group = start_server(FakeModel(max_steps=30))
    with open_socket(server.url) as connection:
        assert receive_update(connection, should_acknowledge=False)["panels"][0]["step_count"] == "frame 0 of 30"
        send_message(connection, "keys", keys=["W"])
        wait_until(lambda: group.sessions[0].view.step == 30)
        send_message(connection, "ack")
        assert receive_update(connection)["panels"][0]["step_count"] == "frame 30 of 30"


def test_jpeg_quality_follows_byte_budget_and_is_restored_for_still_frame(make_group):
    group = make_group(FakeModel())
    view, encoder = group.sessions[0].view, UpdateEncoder(group)
    noise = np.random.default_rng(0).integers(0, 256, (100, 100, 3), np.uint8)

    def encode_stream(byte_budget):
        for _ in range(20):
            view.frame, view.is_streaming = noise.copy(), True
            size = len(encoder.encode_update([], False, byte_budget))
        return size

    full_size = encode_stream(10**6)
    assert encode_stream(0.8 * full_size) == pytest.approx(0.8 * full_size, rel=0.12)
    assert encode_stream(0) < 0.65 * full_size
    view.is_streaming = False
    assert len(encoder.encode_update([], False, 0)) >= full_size
    assert encoder.encode_update([], False, 0) is None


@pytest.mark.parametrize("is_closed", [True, False])
def test_closed_or_silent_connection_releases_keys_and_suspends_episode(start_server, monkeypatch, is_closed):
    monkeypatch.setattr(client, "INPUT_TIMEOUT_SECONDS", 600)
    server, group = start_server(FakeModel())
    (session,) = group.sessions
    with open_socket(server.url) as connection:
        send_message(connection, "keys", keys=["W"])
        wait_until(lambda: session.view.step > 2)
        if is_closed:
            connection.close()
        else:
            monkeypatch.setattr(client, "INPUT_TIMEOUT_SECONDS", 0.1)
        wait_until(lambda: not group.input_state.pressed_keys and not session.view.is_streaming)
        step = session.view.step
        time.sleep(0.05)
        with open_socket(server.url) as new_connection:
            assert receive_update(new_connection)["panels"][0]["step_count"] == f"frame {step}"


def test_invalid_messages_get_errors_and_keep_the_episode(start_server, monkeypatch, tmp_path):
    monkeypatch.setattr(uploads, "MAX_UPLOAD_BYTES", 5000)
    monkeypatch.setattr(uploads, "MAX_UPLOAD_PIXELS", 10_000)
    monkeypatch.setattr(server_module, "MAX_MESSAGE_BYTES", 10_000)
    server, group = start_server(FakeModel())
    with open_socket(server.url) as connection:
        for filename, content, expected in [
            ("a.png", b"text", "a.png: not an image"),
            ("a.png", encode_png(50, 50)[:60], "a.png: not an image"),
            ("a.py", encode_png(8, 8), "expected an image file"),
            ("a.png", bytes(5001), "the file is too large"),
            ("a.png", encode_png(200, 100), "too large at 200x100"),
        ]:
            send_message(connection, "case", prompt="", filename=filename, image=b64encode(content).decode())
            assert expected in receive_error(connection)
        for text, expected in [("Y:4", "unknown key"), ("", "empty"), ("W:60000", "limited to")]:
            send_message(connection, "program", text=text, should_run=True)
            assert expected in receive_error(connection)
        send_message(connection, "look", right=1e30, down=0)
        assert "invalid message" in receive_error(connection)
        connection.send("x" * 10_001)
        with pytest.raises(ConnectionClosed, match="1009"):
            receive_error(connection)
    assert (group.sessions[0].view.title, list(tmp_path.iterdir())) == ("toy0  room-0", [])


def test_upload_is_stored_in_output_directory_and_skips_scene_models(start_server, tmp_path):
    server, group = start_server(FakeModel(), FakeModel(start="scene"))
    image_view, scene_view = (session.view for session in group.sessions)
    with open_socket(server.url) as connection:
        send_message(connection, "case", prompt="", filename="../a.png", image=b64encode(encode_png(8, 8)).decode())
        assert receive_error(connection) == ""
    wait_until(lambda: "photo-" in image_view.title and scene_view.notification == "toy1 cannot start from an image")
    assert [path.parent.name for path in tmp_path.rglob("*.png")] == ["uploads"]
    assert scene_view.title == "toy1  room-0"


def test_port_in_use_prints_one_line_error(cli):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        status, _, error = cli("play", "--web", "--port", listener.getsockname()[1])
    assert (status, error.count("\n")) == (2, 1)
    assert "in use" in error


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_command_prints_address_and_saves_episodes_when_terminated(tmp_path):
    arguments = "play --web --model sim --model sim-frozen --set width=64 --set height=48 --set sim:width=80 --out"
    command = [sys.executable, "-m", "wmenv", *arguments.split(), tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[0-9a-f]{32}/", url)
            with open_socket(url) as connection:
                while receive_update(connection)["panels"][1].get("step_count", "frame 0") in ("frame 0", "frame 1"):
                    send_message(connection, "keys", keys=["W"])
                process.send_signal(signal.SIGTERM)
                process.wait(120)
                output, errors = process.stdout.read(), process.stderr.read()
        finally:
            process.kill()
    assert process.returncode == 0 and "ssh -N -L" in output and "Traceback" not in errors
    episodes = [read_episode(directory) for directory in tmp_path.iterdir()]
    assert {episode.model: episode.settings["width"] for episode in episodes} == {"sim": 80, "sim-frozen": 64}
