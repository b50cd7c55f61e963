"""Flow control on a simulated link, with a simulated clock."""

from collections import deque

import pytest

from wmenv.play.web.flow_control import FlowControl

FRAME_BYTES, FPS, SECONDS = 60_000, 30, 20


def simulate_stream(get_megabits, round_trip_seconds):
    """Return the send time of each delivered frame, with the time that it was queued behind earlier frames."""
    flow_control, acknowledgement_times = FlowControl(round_trip_seconds), deque()
    link_free_time, sent_index, deliveries = 0.0, -1, []
    for now in (millisecond / 1000 for millisecond in range(1000 * SECONDS)):
        while acknowledgement_times and acknowledgement_times[0] <= now:
            flow_control.record_acknowledgement(acknowledgement_times.popleft())
        if int(now * FPS) > sent_index and flow_control.can_send(now):
            sent_index, start_time = int(now * FPS), max(now, link_free_time)
            flow_control.record_message(now, FRAME_BYTES)
            link_free_time = start_time + 8 * FRAME_BYTES / (1e6 * get_megabits(now))
            acknowledgement_times.append(link_free_time + round_trip_seconds)
            deliveries.append((now, start_time - now))
    return deliveries


@pytest.mark.parametrize(("megabits", "round_trip_seconds"), [(20, 0.05), (20, 0.1), (100, 0.3), (1000, 0.001)])
def test_link_with_enough_bandwidth_delivers_every_frame(megabits, round_trip_seconds):
    assert len(simulate_stream(lambda now: megabits, round_trip_seconds)) >= 0.97 * FPS * SECONDS


@pytest.mark.parametrize("megabits", [0.5, 2, 8])
def test_slow_link_drops_frames_and_queues_at_most_one(megabits):
    deliveries, frame_seconds = simulate_stream(lambda now: megabits, 0.05), 8 * FRAME_BYTES / (1e6 * megabits)
    assert max(queue_seconds for _, queue_seconds in deliveries) <= min(frame_seconds, 0.07)
    assert len(deliveries) >= 0.8 * SECONDS / frame_seconds


def test_stream_follows_changes_in_bandwidth():
    deliveries = simulate_stream(lambda now: 1 if 5 < now < 12 else 20, 0.05)
    assert max(queue_seconds for now, queue_seconds in deliveries if now > 7) < 0.07
    assert sum(now >= 15 for now, _ in deliveries) >= 0.97 * FPS * (SECONDS - 15)
