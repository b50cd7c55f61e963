"""One connected page: applies its messages to the sessions, and sends it the latest state."""

import asyncio
from contextlib import suppress
from time import monotonic

import msgspec
from websockets.asyncio.server import ServerConnection

from wmenv.errors import InputError
from wmenv.play.session_group import SessionGroup
from wmenv.play.web import messages
from wmenv.play.web.flow_control import FlowControl
from wmenv.play.web.updates import UpdateEncoder
from wmenv.play.web.uploads import store_upload
from wmenv.programs import Program
from wmenv.video import MAX_FRAMES

POLL_SECONDS = 0.05
HEARTBEAT_SECONDS = 1.0
FRAME_TRANSMISSION_SECONDS = 0.022  # two thirds of the frame interval at 30 fps
# A link that fails silently closes no socket. The page sends its keys 4 times per second.
INPUT_TIMEOUT_SECONDS = 1.0


def suspend_sessions(group: SessionGroup) -> None:
    """Release all keys, and stop the episodes from advancing."""
    for session in group.sessions:
        session.is_suspended = True
    group.input_state.set_pressed_keys(frozenset())
    group.input_state.clear_pending()


class Client:
    def __init__(self, connection: ServerConnection, group: SessionGroup) -> None:
        self.connection, self._group = connection, group
        self.update_event = asyncio.Event()
        """Set this when there may be something to send."""
        self._replies: list[dict[str, str]] = []
        self._last_input_time = monotonic()

    async def exchange_messages(self) -> None:
        """Run until cancelled, or until the connection closes, which raises ConnectionClosed in an ExceptionGroup."""
        self._flow_control = FlowControl(round_trip_seconds=await (await self.connection.ping()))
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._send_updates())
            tasks.create_task(self._receive_messages())

    async def _send_updates(self) -> None:
        encoder, last_send_time = UpdateEncoder(self._group), 0.0
        while True:
            self.update_event.clear()
            if (now := monotonic()) - self._last_input_time > INPUT_TIMEOUT_SECONDS:
                suspend_sessions(self._group)
            if self._flow_control.can_send(now):
                replies, self._replies = self._replies, []
                byte_budget = self._flow_control.estimate_capacity(FRAME_TRANSMISSION_SECONDS)
                if update := encoder.encode_update(replies, now - last_send_time > HEARTBEAT_SECONDS, byte_budget):
                    self._flow_control.record_message(last_send_time := monotonic(), len(update))
                    await self.connection.send(update)
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self.update_event.wait()

    async def _receive_messages(self) -> None:
        while True:
            data = await self.connection.recv()
            try:
                await self._handle_message(messages.DECODER.decode(data))
            except msgspec.DecodeError as error:
                self._replies.append({"request": "", "error": f"invalid message: {error}"})
            self.update_event.set()

    async def _handle_message(self, message: messages.ClientMessage) -> None:
        match message:
            case messages.Acknowledgement():
                self._flow_control.record_acknowledgement(monotonic())
            case messages.PressedKeys(keys):
                self._last_input_time = monotonic()
                self._group.input_state.set_pressed_keys(keys)
                for session in self._group.sessions:
                    session.is_suspended = False
            case messages.MouseMotion(right, down):
                self._group.input_state.add_mouse_motion(right, down)
            case messages.Command(name):
                self._group.send_command(name)
            case messages.ProgramText():
                self._replies.append({"request": "program", "error": self._apply_program(message)})
            case messages.CustomCase():
                error = await asyncio.to_thread(self._start_custom_case, message)
                self._replies.append({"request": "case", "error": error})

    def _apply_program(self, message: messages.ProgramText) -> str:
        """Return an error message, which is empty on success."""
        try:
            program = Program.parse(message.text) if message.text.strip() or message.should_run else Program(())
        except InputError as error:
            return str(error)
        if len(program) >= MAX_FRAMES:
            return f"the program has {len(program):,} steps, but a video is limited to {MAX_FRAMES:,} frames"
        for session in self._group.live_sessions:
            (session.run_program if message.should_run else session.edit_draft)(program)
        return ""

    def _start_custom_case(self, message: messages.CustomCase) -> str:
        """Return an error message, which is empty on success."""
        directory = self._group.output_directory
        try:
            image = None if message.image is None else store_upload(message.image, message.filename, directory)
        except (InputError, OSError) as error:
            return str(error)
        for session in self._group.live_sessions:
            session.start_custom_case(image, message.prompt)
        return ""
