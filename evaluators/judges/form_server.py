"""A loopback HTTP server that presents forms to a human judge, one at a time."""

import secrets
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cache
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from wmenv.evaluators.judges.form_pages import CONTENT_SECURITY_POLICY, WAITING_PAGE
from wmenv.io.http_handler import LocalRequestHandler

MAX_FORM_BYTES = 1 << 20
FormResult = TypeVar("FormResult")


def serve_form(
    render_form: Callable[[str], str], parse_form: Callable[[Mapping[str, str]], FormResult | None]
) -> FormResult | None:
    """Serve a form and block, with no timeout, until it is submitted. Return the parsed result, or None if skipped.

    Args:
        render_form: Returns the HTML page for a form id, which the page must post back in the field "ticket".
        parse_form: Returns the result for the posted fields, or None if the form is incomplete.
    """
    return _get_server().wait_for_submission(_PendingForm(render_form, parse_form))


@dataclass(frozen=True)
class _PendingForm:
    render_form: Callable[[str], str]
    parse_form: Callable[[Mapping[str, str]], Any]
    future: Future[Any] = field(default_factory=Future)


class _FormServer(ThreadingHTTPServer):
    """Serves all forms of a process at one URL, so that the browser advances to the next form automatically."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _FormRequestHandler)
        self.secret_path = f"/{secrets.token_urlsafe(24)}"
        self.pending: dict[str, _PendingForm] = {}
        """Keyed by form id, so that a stale submission cannot answer a different episode."""
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def wait_for_submission(self, pending: _PendingForm) -> Any:
        form_id = secrets.token_hex(8)
        self.pending[form_id] = pending
        try:
            url = f"http://127.0.0.1:{self.server_port}{self.secret_path}"
            print(f"Waiting for your answers at {url}", file=sys.stderr, flush=True)
            return pending.future.result()
        finally:
            self.pending.pop(form_id, None)


_get_server = cache(_FormServer)


class _FormRequestHandler(LocalRequestHandler):
    server: _FormServer

    def do_GET(self) -> None:
        if not self._check_secret_path():
            return
        if pending_forms := list(self.server.pending.items()):
            form_id, pending = pending_forms[0]
            self.send_page(pending.render_form(form_id), CONTENT_SECURITY_POLICY)
        else:
            self.send_page(WAITING_PAGE, CONTENT_SECURITY_POLICY, HTTPStatus.ACCEPTED)

    def do_HEAD(self) -> None:
        """Answer a page's poll with the status of a GET request, without rendering the form."""
        if self._check_secret_path():
            self.send_response(HTTPStatus.OK if self.server.pending else HTTPStatus.ACCEPTED)
            self.send_header("Cache-Control", "no-store")
            self.end_headers()

    def do_POST(self) -> None:
        if not self._check_secret_path():
            return
        fields = dict(parse_qsl(self.read_body(MAX_FORM_BYTES).decode(errors="replace")))
        form_id = fields.get("ticket", "")
        pending = self.server.pending.get(form_id)
        if pending is None:  # already submitted; the waiting page loads the next form
            return self.send_page(WAITING_PAGE, CONTENT_SECURITY_POLICY, HTTPStatus.CONFLICT)
        result = None if "skip" in fields else pending.parse_form(fields)
        if result is None and "skip" not in fields:
            return self.send_error(HTTPStatus.BAD_REQUEST, "Go back and answer every question")
        is_first_submission = self.server.pending.pop(form_id, None) is not None  # a double click posts twice
        try:
            # Respond before resolving the future, after which the process may exit.
            self.send_page(WAITING_PAGE, CONTENT_SECURITY_POLICY)
        finally:
            if is_first_submission:
                pending.future.set_result(result)

    def _check_secret_path(self) -> bool:
        is_authorized = secrets.compare_digest(self.path.encode(), self.server.secret_path.encode())
        if not is_authorized:
            self.send_error(HTTPStatus.NOT_FOUND)
        return is_authorized
