"""The loopback HTTP server of `wmenv rate`. Its URL is stored, so that an open browser tab survives a restart."""

import errno
import os
import secrets
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from pathlib import Path

import msgspec

from wmenv.errors import InputError
from wmenv.io.http_handler import LocalRequestHandler
from wmenv.io.storage import DECODE_ERRORS, FORMAT_VERSION, encode_record, read_record
from wmenv.report.rating_session import AlreadyRatedError, RatingSession
from wmenv.report.ratings import RATING_SCALE
from wmenv.report.templates import render_template

MAX_REQUEST_BYTES = 4096
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'nonce-{nonce}'; img-src data:; media-src blob:; "
    "connect-src 'self'; frame-ancestors 'none'"
)


class ServerIdentity(msgspec.Struct, frozen=True):
    """The values that must not change across restarts. They are stored beside the ratings file."""

    port: int = 0
    token: str = msgspec.field(default_factory=lambda: secrets.token_urlsafe(24))
    """The secret path of the URL."""
    secret: str = msgspec.field(default_factory=secrets.token_hex)
    """The key of the episode ids, which the browser never receives."""
    format: int = FORMAT_VERSION


class _ActionRequest(msgspec.Struct):
    id: str = ""
    values: dict[str, int] = {}
    replace: bool = False


def load_identity(ratings_file: Path) -> ServerIdentity:
    """Return the identity that an earlier server stored for `ratings_file`, or a new one."""
    path = _get_identity_path(ratings_file)
    return read_record(path, ServerIdentity) if path.is_file() else ServerIdentity()


def _get_identity_path(ratings_file: Path) -> Path:
    return ratings_file.with_name(f".{ratings_file.name}.session")


class RatingServer(ThreadingHTTPServer):
    """`serve_forever` returns when the rater presses Finish. `port` None reuses the identity's port."""

    def __init__(self, session: RatingSession, identity: ServerIdentity, port: int | None) -> None:
        port = identity.port if port is None else port
        try:
            super().__init__(("127.0.0.1", port), _RatingRequestHandler)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            raise InputError(
                f"port {port} is in use: stop any other `wmenv rate` that writes {session.file}, or pass another --port"
            ) from None
        self.session, self.session_lock, self.token = session, threading.Lock(), identity.token
        self.url = f"http://127.0.0.1:{self.server_port}/{self.token}/"
        descriptor = os.open(_get_identity_path(session.file), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        with os.fdopen(descriptor, "wb") as file:
            file.write(encode_record(msgspec.structs.replace(identity, port=self.server_port)))


class _RatingRequestHandler(LocalRequestHandler):
    server: RatingServer

    def do_GET(self) -> None:
        self._dispatch_request(self._handle_get)

    def do_POST(self) -> None:
        self._dispatch_request(self._handle_post)

    def _dispatch_request(self, handle_route: Callable[[str], None]) -> None:
        token, _, route = self.path.removeprefix("/").partition("/")
        if not secrets.compare_digest(token.encode(), self.server.token.encode()):
            return self._send_error(HTTPStatus.NOT_FOUND, "open the address that wmenv rate printed")
        try:
            handle_route(route)
        except ConnectionError:  # the browser closed the connection, for example on a reload
            pass
        except AlreadyRatedError as error:
            self._send_error(HTTPStatus.CONFLICT, str(error))
        except (InputError, *DECODE_ERRORS) as error:
            self._send_error(HTTPStatus.BAD_REQUEST, str(error))
        except OSError as error:
            self._send_error(HTTPStatus.INTERNAL_SERVER_ERROR, f"{error.strerror} ({Path(error.filename or '').name})")

    def _handle_get(self, route: str) -> None:
        session = self.server.session
        if route == "":
            nonce = secrets.token_hex(16)
            page = render_template(
                "rating.html", rater=session.rater, scale=RATING_SCALE, nonce=nonce, base=f"/{self.server.token}/"
            )
            self.send_page(page, CONTENT_SECURITY_POLICY.format(nonce=nonce))
        elif route == "state":
            with self.server.session_lock:
                state = session.get_state()
            self.send_content(msgspec.json.encode(state), "application/json")
        elif route.startswith("video/"):
            self.send_content(session.read_video(route.removeprefix("video/")), "video/mp4")
        else:
            self._send_error(HTTPStatus.NOT_FOUND, "no such page")

    def _handle_post(self, route: str) -> None:
        session, request = (
            self.server.session,
            msgspec.json.decode(self.read_body(MAX_REQUEST_BYTES), type=_ActionRequest),
        )
        actions: dict[str, Callable[[], None]] = {
            "save": lambda: session.save_rating(request.id, request.values, request.replace),
            "undo": lambda: session.undo_rating(request.id),
            "skip": lambda: session.skip_episode(request.id),
            "finish": lambda: None,
        }
        if route not in actions:
            return self._send_error(HTTPStatus.NOT_FOUND, "no such action")
        with self.server.session_lock:
            actions[route]()
            state = session.get_state()
        self.send_content(msgspec.json.encode(state), "application/json")
        if route == "finish":  # after the response, because the process may then exit
            self.server.shutdown()

    def _send_error(self, status: HTTPStatus, message: str) -> None:
        self.send_content(msgspec.json.encode({"error": message}), "application/json", status)
