"""The server's lifetime: it listens on the loopback address, and gives control to the page that connected last."""

import asyncio
import logging
import os
import secrets
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed

from wmenv.errors import InputError
from wmenv.play.session_group import SessionGroup
from wmenv.play.web.client import Client, suspend_sessions
from wmenv.play.web.http_handler import handle_request
from wmenv.play.web.uploads import MAX_UPLOAD_BYTES

LOOPBACK_ADDRESS = "127.0.0.1"
REPLACED_CLOSE_CODE = 4000  # connection.js does not reconnect after this
MAX_MESSAGE_BYTES = MAX_UPLOAD_BYTES * 4 // 3 + 200_000  # an upload as base64, with its prompt
HANDSHAKE_TIMEOUT_SECONDS, CLOSE_TIMEOUT_SECONDS = 3, 1
FAILURE_POLL_SECONDS = 0.05

LOGGER = logging.getLogger(__name__)
# Browsers open spare connections and close them unused.
LOGGER.addFilter(lambda record: record.msg != "opening handshake failed")


def serve_sessions(group: SessionGroup, port: int) -> None:
    """Serve `group` until Ctrl-C, SIGTERM or SIGHUP, then save each episode that has unsaved motion."""
    with _catch_stop_signals() as received_signals, WebServer(group, port) as server:
        print(
            f"{server.url}\n"
            f"Open this address in a browser; Ctrl-C stops. From another machine, first run:\n"
            f"  ssh -N -L {server.port}:{LOOPBACK_ADDRESS}:{server.port} {socket.gethostname()}",
            flush=True,
        )
        while not received_signals:
            group.raise_failure()
            time.sleep(FAILURE_POLL_SECONDS)


class WebServer:
    """A context manager that runs `group`'s sessions, and an event loop in its own thread."""

    def __init__(self, group: SessionGroup, port: int = 0) -> None:
        try:
            self._socket = socket.create_server((LOOPBACK_ADDRESS, port))
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else error
            raise InputError(f"cannot listen on port {port}: {reason}; pass another --port, or omit it") from None
        self._group, self._token = group, secrets.token_hex(16)
        self.port: int = self._socket.getsockname()[1]
        self.url = f"http://{LOOPBACK_ADDRESS}:{self.port}/{self._token}/"
        self._client: Client | None = None
        self._client_task: asyncio.Task[None] | None = None
        self._loop, self._stop_event = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=lambda: self._loop.run_until_complete(self._serve()), daemon=True)

    def __enter__(self) -> "WebServer":
        suspend_sessions(self._group)
        for session in self._group.sessions:
            session.on_frame = self._notify_client
        self._thread.start()
        self._group.start_workers()
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._loop.call_soon_threadsafe(self._stop_event.set)
        self._thread.join()
        self._loop.close()
        with ExitStack() as stack:  # runs every callback, last first, even if one raises
            stack.callback(self._group.close)
            for session in reversed(self._group.live_sessions):
                stack.callback(session.save_unsaved_motion)

    def _notify_client(self) -> None:
        if client := self._client:
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(client.update_event.set)

    async def _serve(self) -> None:
        async with serve(
            self._handle_connection,
            sock=self._socket,
            process_request=lambda connection, request: handle_request(request, self._token),
            compression=None,  # JPEG does not compress further
            max_size=MAX_MESSAGE_BYTES,
            ping_interval=None,  # a pong would wait behind an upload; `Client` detects silence
            open_timeout=HANDSHAKE_TIMEOUT_SECONDS,
            close_timeout=CLOSE_TIMEOUT_SECONDS,
            logger=LOGGER,
        ):
            await self._stop_event.wait()

    async def _handle_connection(self, connection: ServerConnection) -> None:
        # asyncio disables Nagle's algorithm only on sockets that were created with IPPROTO_TCP.
        connection.transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._client_task:
            self._client_task.cancel()
        suspend_sessions(self._group)
        client = self._client = Client(connection, self._group)
        task = self._client_task = asyncio.create_task(client.exchange_messages())
        await asyncio.wait([task])
        if task.cancelled():
            await connection.close(REPLACED_CLOSE_CODE, "another page has connected")
            return
        if self._client is client:
            self._client = None
            suspend_sessions(self._group)
        try:
            task.result()
        except* ConnectionClosed:
            pass


@contextmanager
def _catch_stop_signals() -> Iterator[list[int]]:
    """Yield a list that collects SIGINT, SIGTERM and SIGHUP. An ignored signal, as under nohup, stays ignored."""
    received_signals: list[int] = []
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    previous_handlers = {
        number: signal.signal(number, lambda received, frame: received_signals.append(received))
        for number in numbers
        if signal.getsignal(number) is not signal.SIG_IGN
    }
    try:
        yield received_signals
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
