"""A TCP proxy on the loopback address that limits bandwidth and adds delay, with an unbounded queue, as ssh has."""

import asyncio
import threading
from contextlib import suppress
from time import monotonic

READ_BYTES = 16_384


class ShapedLink:
    """Forwards `self.port` to `target_port`. Each direction has `megabits` per second and `delay_seconds`."""

    def __init__(self, target_port, megabits, delay_seconds):
        self._target_port, self._delay_seconds = target_port, delay_seconds
        self._seconds_per_byte = 8 / (1e6 * megabits)
        self._free_times = {"upstream": 0.0, "downstream": 0.0}  # shared by all connections
        self.byte_counts = {"upstream": 0, "downstream": 0}
        loop = asyncio.new_event_loop()
        self._server = loop.run_until_complete(asyncio.start_server(self._forward_connection, "127.0.0.1", 0))
        self.port = self._server.sockets[0].getsockname()[1]
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def _forward_connection(self, client_reader, client_writer):
        target_reader, target_writer = await asyncio.open_connection("127.0.0.1", self._target_port)
        await asyncio.gather(
            self._forward_stream(client_reader, target_writer, "upstream"),
            self._forward_stream(target_reader, client_writer, "downstream"),
        )

    async def _forward_stream(self, reader, writer, direction):
        loop, arrival_time = asyncio.get_running_loop(), 0.0
        with suppress(ConnectionError):
            while data := await reader.read(READ_BYTES):
                start_time = max(monotonic(), self._free_times[direction])
                self._free_times[direction] = start_time + len(data) * self._seconds_per_byte
                self.byte_counts[direction] += len(data)
                arrival_time = self._free_times[direction] + self._delay_seconds
                loop.call_at(arrival_time, lambda data=data: writer.is_closing() or writer.write(data))
        loop.call_at(arrival_time + self._delay_seconds, writer.close)
