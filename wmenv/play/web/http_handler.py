"""Authorizes each HTTP request, and serves the page's files. Every valid path starts with /TOKEN/."""

import re
import secrets
from http import HTTPStatus
from pathlib import Path

from websockets.datastructures import Headers
from websockets.http11 import Request, Response

SOCKET_NAME, INDEX_NAME = "socket", "index.html"
PAGE_DIRECTORY = Path(__file__).with_name("page")
THEME_PATH = Path(__file__).parents[2] / "report/page/theme.css"
CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".txt": "text/plain"}
# Any port is allowed, because `ssh -L` may forward a different one. Another name could be DNS rebinding.
LOOPBACK_HOST_PATTERN = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data: blob:; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def handle_request(request: Request, token: str) -> Response | None:
    """Return the response to `request`, or None to accept it as a WebSocket connection."""
    received_token, slash, name = request.path.partition("?")[0].removeprefix("/").partition("/")
    host, origins = ", ".join(request.headers.get_all("Host")), request.headers.get_all("Origin")
    if not secrets.compare_digest(received_token.encode(errors="replace"), token.encode()):
        return _make_error(HTTPStatus.FORBIDDEN, "The token is missing or wrong. Open the address that wmenv printed.")
    if not LOOPBACK_HOST_PATTERN.fullmatch(host):
        return _make_error(HTTPStatus.FORBIDDEN, "The host must be 127.0.0.1 or localhost. Forward it with ssh -L.")
    if (origins or name == SOCKET_NAME) and origins != [f"http://{host}"]:
        return _make_error(HTTPStatus.FORBIDDEN, f"The Origin header must be http://{host}.")
    if name == SOCKET_NAME:
        return None
    if not slash:  # the page's URLs are relative
        response = _make_response(HTTPStatus.TEMPORARY_REDIRECT, b"", ".txt")
        response.headers["Location"] = f"/{token}/"
        return response
    files = {path.name: path for path in (*PAGE_DIRECTORY.iterdir(), THEME_PATH) if path.suffix in CONTENT_TYPES}
    if path := files.get(name or INDEX_NAME):
        return _make_response(HTTPStatus.OK, path.read_bytes(), path.suffix)
    return _make_error(HTTPStatus.NOT_FOUND, "Not found.")


def _make_error(status: HTTPStatus, message: str) -> Response:
    return _make_response(status, f"{message}\n".encode(), ".txt")


def _make_response(status: HTTPStatus, body: bytes, suffix: str) -> Response:
    headers = {
        "Content-Type": f"{CONTENT_TYPES[suffix]}; charset=utf-8",
        "Content-Length": str(len(body)),
        "Connection": "close",
    }
    return Response(status.value, status.phrase, Headers(headers | SECURITY_HEADERS), body)
