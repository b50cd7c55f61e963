"""The retry policy for requests to a judge's server."""

import math
import random
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

RATE_LIMIT_STATUS = 429
TRANSIENT_STATUSES = frozenset({408, 409, RATE_LIMIT_STATUS, *range(500, 600)})
INITIAL_DELAY_SECONDS = 0.5
# Four retries then wait 5 + 10 + 20 + 40 s, which outlasts a quota window of one minute.
INITIAL_RATE_LIMIT_DELAY_SECONDS = 5
# A longer Retry-After indicates an hourly or daily quota. The episode is then unscored, and a rerun completes it.
MAX_RETRY_AFTER_SECONDS = 900
MAX_JITTER = 0.25


def compute_retry_delay(retry_index: int, status: int | None, headers: Mapping[str, str]) -> float | None:
    """Return the delay in seconds before retry `retry_index`, counted from 0, or None to stop retrying.

    `status` is None after a timeout or a connection error.
    """
    if status is not None and status not in TRANSIENT_STATUSES:
        return None
    if (retry_after := parse_retry_after(headers)) is not None:
        return retry_after if retry_after <= MAX_RETRY_AFTER_SECONDS else None
    initial_delay = INITIAL_RATE_LIMIT_DELAY_SECONDS if status == RATE_LIMIT_STATUS else INITIAL_DELAY_SECONDS
    # SystemRandom, because workers that seeded `random` identically would retry simultaneously.
    return initial_delay * 2**retry_index * (1 + random.SystemRandom().uniform(0, MAX_JITTER))


def parse_retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the positive delay in seconds from OpenAI's `retry-after-ms` or from `retry-after`, or None."""
    delays = []
    for name, seconds_per_unit in (("retry-after-ms", 1e-3), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            delays.append(float(headers[name]) * seconds_per_unit)
    with suppress(KeyError, ValueError, OverflowError):
        delays.append(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return next((delay for delay in delays if 0 < delay < math.inf), None)
