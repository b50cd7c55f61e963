"""Limits the data in flight to what the link holds, so that a slow link drops frames instead of queueing them."""

import math
from collections import deque

MAX_QUEUE_SECONDS = 0.02
STALL_SECONDS = 0.15
MIN_SAMPLE_BYTES = 2000  # the transmission time of a smaller message is lost in jitter
SMOOTHING = 0.2


class FlowControl:
    """Estimates the round-trip time and the bandwidth from the client's acknowledgements, which arrive in order.

    The kernel's and ssh's buffers accept megabytes, so backpressure from the socket would come seconds too late.
    Times are in seconds, on any monotonic clock.
    """

    def __init__(self, round_trip_seconds: float) -> None:
        self.round_trip_seconds = round_trip_seconds
        self._seconds_per_byte: float | None = None
        self._unacknowledged: deque[tuple[float, int]] = deque()  # (send time, byte count)
        self._last_acknowledgement_time = -math.inf

    def can_send(self, now: float) -> bool:
        if not self._unacknowledged:
            return True
        if self._seconds_per_byte is None or now - self._unacknowledged[0][0] > self.round_trip_seconds + STALL_SECONDS:
            return False
        byte_count = sum(size for _, size in self._unacknowledged)
        return byte_count * self._seconds_per_byte <= self.round_trip_seconds + MAX_QUEUE_SECONDS

    def estimate_capacity(self, seconds: float) -> float:
        """Return the number of bytes that the link transmits in `seconds`; infinite until that has been measured."""
        return seconds / self._seconds_per_byte if self._seconds_per_byte else math.inf

    def record_message(self, now: float, byte_count: int) -> None:
        self._unacknowledged.append((now, byte_count))

    def record_acknowledgement(self, now: float) -> None:
        if not self._unacknowledged:
            return
        send_time, byte_count = self._unacknowledged.popleft()
        self.round_trip_seconds = min(self.round_trip_seconds, now - send_time)
        if byte_count >= MIN_SAMPLE_BYTES:
            # Transmission began when the message was sent, or else when the previous one had left the link.
            sample = (now - max(send_time + self.round_trip_seconds, self._last_acknowledgement_time)) / byte_count
            estimate = sample if self._seconds_per_byte is None else self._seconds_per_byte
            self._seconds_per_byte = estimate + SMOOTHING * (sample - estimate)
        self._last_acknowledgement_time = now
