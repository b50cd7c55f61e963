"""API key selection for judge servers, and redaction of keys from messages and results."""

import os
import re
from collections.abc import Iterable, MutableMapping
from urllib.parse import urlsplit

from wmenv.errors import InputError, UnmeasurableError

OPENAI_KEY_VARIABLE, DEFAULT_KEY_VARIABLE = "OPENAI_API_KEY", "WMENV_JUDGE_KEY"
# A server may echo part of a key. A substring of this length is redacted like the full key.
MIN_KEY_FRAGMENT_LENGTH = 8
ALLOWED_HEADERS = {"accept", "accept-encoding", "content-length", "content-type", "host", "user-agent"}


def check_url(url: str) -> None:
    """Reject a malformed `url`, or one that could embed a secret, since it is stored in results. Errors omit `url`."""
    if set(url) & set("@?#"):
        raise InputError(f"the judge URL must have no user, password or query; set the key in {DEFAULT_KEY_VARIABLE}")
    try:
        parts = urlsplit(url)
        is_valid = parts.hostname and parts.hostname.encode("idna") and parts.port != 0 and url.isprintable()
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InputError("the judge URL has no valid host and port")


def is_openai(url: str) -> bool:
    parts = urlsplit(url)
    return parts.scheme == "https" and f".{parts.hostname}".endswith(".api.openai.com")


def get_key_variable(url: str) -> str:
    """Return the name of the environment variable that contains the API key for `url`."""
    if is_openai(url):
        return OPENAI_KEY_VARIABLE
    return _format_host_key_variable(url) if _format_host_key_variable(url) in os.environ else DEFAULT_KEY_VARIABLE


def _format_host_key_variable(url: str) -> str:
    return re.sub("[^A-Z0-9]", "_", f"{DEFAULT_KEY_VARIABLE}_{urlsplit(url).hostname}".upper())


def check_key_not_shared(urls: Iterable[str]) -> None:
    """Raise InputError if the key in WMENV_JUDGE_KEY would be sent to more than one host in `urls`."""
    urls_by_host = {
        urlsplit(url).hostname: url
        for url in urls
        if get_key_variable(url) == DEFAULT_KEY_VARIABLE and read_api_key(url)
    }
    if len(urls_by_host) > 1:
        variables = ", ".join(map(_format_host_key_variable, urls_by_host.values()))
        raise InputError(
            f"{DEFAULT_KEY_VARIABLE} would be sent to {len(urls_by_host)} hosts; unset it and set {variables}"
        )


def read_api_key(url: str) -> str:
    """Return the API key for `url` from the environment; empty if none is set and the server is not OpenAI's."""
    key = os.environ.get(get_key_variable(url), "").strip()
    if not re.fullmatch(r"[!-~]*", key):  # the HTTP client's error message would include the key
        raise UnmeasurableError(f"{get_key_variable(url)} contains whitespace or a non-ASCII or control character")
    if not key and is_openai(url):
        raise UnmeasurableError(f"the judge requires an API key; set {OPENAI_KEY_VARIABLE}")
    return key


def set_auth_headers(headers: MutableMapping[str, str], url: str, key: str) -> None:
    """Set the authorization header of an outgoing request, after the client has added its headers.

    The client derives headers from OPENAI_* variables. For any other host, only ALLOWED_HEADERS are kept.
    """
    if not is_openai(url):
        for name in set(headers) - ALLOWED_HEADERS:
            del headers[name]
    if key:
        headers["authorization"] = f"Bearer {key}"


def redact_key(text: str, key: str) -> str:
    """Return `text` as one printable line, replacing each word that contains a fragment of `key` with "[key]"."""
    fragments = [
        key[start : start + MIN_KEY_FRAGMENT_LENGTH] for start in range(max(len(key) - MIN_KEY_FRAGMENT_LENGTH, 0) + 1)
    ]
    words = "".join(character if character.isprintable() else " " for character in text).split()
    return " ".join("[key]" if key and any(fragment in word for fragment in fragments) else word for word in words)
