"""A mock OpenAI-compatible chat server on loopback, with scripted replies."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

API_KEY = "sk-test-4f9a81c2d7e3b605"


class ChatRequestHandler(BaseHTTPRequestHandler):
    """Sends the server's `replies` in order, then repeats the last one. A reply may be a callable."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers, body))
        reply = self.server.replies[min(len(self.server.requests), len(self.server.replies)) - 1]
        status, content, headers = reply(body) if callable(reply) else reply
        time.sleep(self.server.delay)
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def handle(self):
        with suppress(ConnectionError):  # the client timed out
            super().handle()

    def log_message(self, *args):
        pass


def start_chat_server(replies, delay):
    server = ThreadingHTTPServer(("127.0.0.1", 0), ChatRequestHandler)
    server.replies, server.requests, server.delay = replies, [], delay
    server.url = f"http://127.0.0.1:{server.server_port}/v1"
    server.spec = f"vlm@{server.url}"
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    return server


def make_completion_reply(content, finish="stop", refusal=None):
    return 200, {"choices": [{"finish_reason": finish, "message": {"content": content, "refusal": refusal}}]}, {}


def make_answer_reply(*answers, reason="seen", finish="stop"):
    item_replies = {f"q{number}": {"reason": reason, "answer": answer} for number, answer in enumerate(answers, 1)}
    return make_completion_reply(json.dumps(item_replies), finish)


def make_error_reply(status, message="slow down", **headers):
    return status, {"error": {"message": message}}, {"retry-after-ms": 1, **headers}
