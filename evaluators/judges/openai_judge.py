"""A judge backed by an OpenAI-compatible chat completions server."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from wmenv.checklists import Answer
from wmenv.errors import UnmeasurableError
from wmenv.evaluators.judges import credentials, retries
from wmenv.evaluators.judges.base import Inquiry, Vote, run_majority_vote
from wmenv.evaluators.judges.chat_format import build_request, parse_error_message, parse_votes
from wmenv.evaluators.judges.truncation import TruncationDetector
from wmenv.evaluators.neural.runtime import require_extra

if TYPE_CHECKING:
    import openai

CONNECT_TIMEOUT_SECONDS = 5
MAX_ERROR_MESSAGE_LENGTH = 200
# A single sample is decoded greedily. A majority vote needs samples that can differ.
GREEDY_TEMPERATURE, VOTING_TEMPERATURE = 0.0, 0.7


class _TemperatureRejectedError(UnmeasurableError):
    """The server rejected the parameter `temperature`."""


@dataclass(frozen=True)
class OpenAIJudge:
    """A model on an OpenAI-compatible server. The API key is read from the environment per call and never stored."""

    model: str
    url: str
    sample_count: int = 1
    max_retries: int = 4
    """Per request, after status 408, 409, 429 or 5xx, a timeout or a connection error."""
    timeout: float = 180
    """Inactivity timeout per attempt, in seconds."""
    _truncation_detector: TruncationDetector = field(default_factory=TruncationDetector, init=False, compare=False)
    _rejected_parameters: set[str] = field(default_factory=set, init=False, compare=False)

    def __post_init__(self) -> None:
        credentials.check_url(self.url)

    @property
    def name(self) -> str:
        return f"{self.model}@{self.url} draws={self.sample_count}"

    def answer(self, inquiry: Inquiry) -> list[Answer]:
        if not inquiry.items:
            return []
        require_extra("judge", "openai")
        key = credentials.read_api_key(self.url)

        def sample_votes() -> list[Vote]:
            reply = send(inquiry)
            self._truncation_detector.check_reply(reply, inquiry, send)
            votes = parse_votes(reply, inquiry)
            return [Vote(vote.satisfied, credentials.redact_key(vote.reason, key)) for vote in votes]

        with self._create_client(key) as client:
            send = partial(self._send_inquiry, client, key)
            return run_majority_vote(inquiry.items, sample_votes, self.sample_count)

    def _send_inquiry(self, client: "openai.OpenAI", key: str, inquiry: Inquiry) -> bytes:
        """Return the response body. Reasoning models reject `temperature`, so it is omitted once it is rejected."""
        request = {"model": self.model, **build_request(inquiry)}
        if "temperature" not in self._rejected_parameters:
            temperature = GREEDY_TEMPERATURE if self.sample_count == 1 else VOTING_TEMPERATURE
            with suppress(_TemperatureRejectedError):
                return self._send_request(client, request | {"temperature": temperature}, key)
            self._rejected_parameters.add("temperature")
        return self._send_request(client, request, key)

    def _send_request(self, client: "openai.OpenAI", request: dict[str, Any], key: str) -> bytes:
        import openai

        for retry_index in count():
            error_type, delay = UnmeasurableError, retries.compute_retry_delay(retry_index, None, {})
            try:
                return client.post("/chat/completions", body=request, cast_to=bytes)
            except openai.APIStatusError as error:
                cause = f"returned status {error.status_code}: {self._describe_status_error(error, key)}"
                delay = retries.compute_retry_delay(retry_index, error.status_code, error.response.headers)
                if error.code == "insufficient_quota":  # status 429, but the account has no credit
                    delay = None
                if error.status_code in (400, 422) and b"temperature" in error.response.content.lower():
                    error_type = _TemperatureRejectedError
            except openai.APITimeoutError:
                cause = "timed out"
            except openai.APIConnectionError as error:
                cause = f"cannot be reached ({type(error.__cause__).__name__})"
            if delay is None or retry_index >= self.max_retries:
                break
            time.sleep(delay)
        # Raised outside the except clauses to avoid chaining the client's exception, which contains the key.
        raise error_type(f"the judge at {self.url} {cause}")

    def _create_client(self, key: str) -> "openai.OpenAI":
        import openai

        return openai.OpenAI(
            base_url=self.url,
            api_key="unused",  # otherwise the client sends OPENAI_API_KEY to any server
            max_retries=0,  # its backoff is too short for rate limits, and it gives up on a long Retry-After
            timeout=openai.Timeout(self.timeout, connect=CONNECT_TIMEOUT_SECONDS),
            http_client=self._create_http_client(key),
        )

    def _create_http_client(self, key: str) -> Any:
        import openai

        try:
            return openai.DefaultHttpxClient(
                follow_redirects=False,
                trust_env=self.url.startswith("https:"),  # A proxy could read plain HTTP, but only tunnels HTTPS.
                event_hooks={"request": [lambda request: credentials.set_auth_headers(request.headers, self.url, key)]},
            )
        except Exception as error:  # a SOCKS proxy with no socksio, a malformed proxy, a missing certificate
            error_type = type(error).__name__  # The message may contain the proxy password.
        raise UnmeasurableError(
            f"the judge cannot use HTTPS_PROXY, ALL_PROXY, NO_PROXY or SSL_CERT_FILE ({error_type})"
        )

    def _describe_status_error(self, error: "openai.APIStatusError", key: str) -> str:
        if error.response.is_redirect:
            return "redirects are not followed; pass the final URL"
        if error.status_code in (401, 403):  # these responses often echo part of the key
            return f"check the key in {credentials.get_key_variable(self.url)} and its access to {self.model}"
        message = credentials.redact_key(parse_error_message(error.response.content), key)
        return message[:MAX_ERROR_MESSAGE_LENGTH] or "no error message"
