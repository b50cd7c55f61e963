"""The base request handler of the loopback servers for human judges and raters."""

from http import HTTPStatus
from http.server import BaseHTTPRequestHandler


class LocalRequestHandler(BaseHTTPRequestHandler):
    def read_body(self, max_bytes: int) -> bytes:
        length = self.headers.get("Content-Length", "")
        return self.rfile.read(min(int(length), max_bytes)) if length.isdecimal() else b""

    def send_content(
        self, content: bytes, content_type: str, status: HTTPStatus = HTTPStatus.OK, security_policy: str = ""
    ) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Cache-Control", "no-store")
        if security_policy:
            self.send_header("Content-Security-Policy", security_policy)
        self.end_headers()
        self.wfile.write(content)

    def send_page(self, page: str, security_policy: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        self.send_content(page.encode(errors="replace"), "text/html; charset=utf-8", status, security_policy)

    def log_message(self, format: str, *args: object) -> None:
        """Suppress the per-request log line."""
