"""Recognizes values that may be credentials, and masks them in text that is logged or stored."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from wmenv.errors import WmenvError

REDACTED = "(hidden)"
# Names that can only mean a credential, whose value may therefore change on resume. A checkpoint_key or a start_token
# affects the video, so it must not match.
CREDENTIAL_NAME_PATTERN = re.compile(
    r"token|(?:[\w-]*[_-])?(?:(?:api|access|secret|private|license)[_-]?key(?:_id)?"
    r"|(?:api|access|auth|bearer|refresh|session|hf|hub|github|gitlab)[_-]?token"
    r"|(?:anthropic|fal|gemini|openai|replicate|wandb)[_-]?(?:key|token)"
    r"|secret|password|passwd|passphrase|credentials?|authorization|cookie)",
    re.IGNORECASE,
)
# Under these names even a number or a path is private.
SENSITIVE_NAME_PATTERN = re.compile(r"(?:^|[_-])(?:key|token|secret|pass|password|pw|pwd|pin|otp|auth)$", re.IGNORECASE)
PUBLIC_VALUE_PATTERN = re.compile(
    r"|none|auto|cpu|mps|cuda(?::\d+)?|(?:torch\.)?(?:b?float|bf|fp|u?int)\d{1,2}|\d{1,5}(?:[x,.]\d{1,5})*"
)
PATH_PATTERN = re.compile(r"(?:/[a-z_]+\d*|~|\.\.?)/.*|.*\.(?:safetensors|pt|pth|ckpt|yaml)|(?:.*/)?python[\d.]*")
LONG_WORD_PATTERN = re.compile(r"[A-Za-z0-9]{20,}")  # such as the token in the URL path of a webhook
MAX_PUBLIC_INTEGER = 99_999  # a longer number may be a passcode or an account id
MIN_MASKED_LENGTH = 4  # masking a shorter string would garble messages
MIN_TOKEN_LENGTH = 8
TOKEN_PREFIX_LENGTH = 12  # libraries print a truncated token
# Matches any word of the name, as in GITHUB_PAT or API_KEY_2.
SENSITIVE_VARIABLE_PATTERN = re.compile(
    r"(?:^|_)(?:\w*(?:key|token|secret|password)|keys|pass|pat|auth|credentials?|dsn|webhook)\d*(?:_|$)", re.IGNORECASE
)
# Credentials from any other source, such as a configuration file. Group 1 is the text that precedes the credential.
CREDENTIAL_TEXT_PATTERNS = (
    re.compile(r"(://)[^/\s:@]*:(?!\(hidden)[^/\s]+(?=@)"),
    re.compile(r"(?i)([?&](?:[\w-]*[_-])?(?:key|apikey|token|sig|signature|credential)=)(?!\(hidden)[^\s&\"']+"),
    re.compile(r"\b(Bearer |Basic )(?=\S*\d|\S*[a-z][A-Z])[\w+/=.~-]{8,}"),
    re.compile(rf"""(?i)(?<![\w-])((?:{CREDENTIAL_NAME_PATTERN.pattern})["']?(?:=|: ?)["']?)[\w+/=.~-]{{12,}}"""),
    re.compile(r"(?<![\w/.-])()(?:sk-[\w-]{20,}|AIza[\w-]{30,}|(?:hf|r8|gh[opsu])_[A-Za-z0-9]{30,})"),
)


class TextMasker:
    """Masks `private_values`, credentials from environment variables, and text in the form of a credential."""

    def __init__(self, private_values: Mapping[str, Any]) -> None:
        self._private_values = dict(private_values)
        sources = {
            name: value
            for name, value in os.environ.items()
            if (_is_sensitive_name(name) or (SENSITIVE_VARIABLE_PATTERN.search(name) and _is_token(value)))
            and len(value) >= MIN_TOKEN_LENGTH
            and not _is_path(value)
        }
        sources |= private_values
        names_by_secret = {
            encoded: name
            for name, value in sources.items()
            for secret in _find_secrets(name, value)
            for encoded in _list_encodings(secret)
            if len(encoded) >= MIN_MASKED_LENGTH
        }
        secrets = sorted(names_by_secret, key=len, reverse=True)
        self._names = [names_by_secret[secret] for secret in secrets]
        self._pattern = re.compile("|".join(f"({_build_secret_pattern(secret)})" for secret in secrets) or "(?!)")

    def __reduce__(self) -> tuple[Any, ...]:
        """Rebuild on unpickling, so that a pickled env contains no environment variable."""
        return TextMasker, (self._private_values,)

    def mask_text(self, text: str) -> str:
        """Replace each secret with a placeholder that names its setting, such as "(hidden endpoint)"."""
        text = self._pattern.sub(lambda match: f"(hidden {self._names[(match.lastindex or 1) - 1]})", text)
        for pattern in CREDENTIAL_TEXT_PATTERNS:
            text = pattern.sub(rf"\1{REDACTED}", text)
        return text

    def mask_errors(self) -> "TextMasker":
        """Return a context manager that masks the message of a WmenvError, and drops the cause of one with a secret.

        Every step of an env enters it, and a generator-based context manager takes ten times as long.
        """
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, WmenvError) and (message := self.mask_text(str(error))) != str(error):
            error.args = (message,)
            raise error from None


def is_public_value(name: str, value: Any) -> bool:
    if value is None or isinstance(value, bool):
        return True
    if _is_sensitive_name(name):
        return False
    if isinstance(value, dict):
        return all(
            re.fullmatch(r"[a-z_]{1,24}\d?", str(key)) and is_public_value(str(key), item)
            for key, item in value.items()
        )
    if isinstance(value, list | tuple):
        return all(is_public_value(name, item) for item in value)
    if isinstance(value, str):
        return bool(PUBLIC_VALUE_PATTERN.fullmatch(value)) or _is_path(value)
    return abs(value) <= MAX_PUBLIC_INTEGER


def _is_path(text: str) -> bool:
    """Return whether `text` is an existing path, or has the form of one. Base64 text can contain slashes too."""
    path = os.path.expanduser(text)  # noqa: PTH111  # unlike pathlib, os.path accepts any string
    if os.path.lexists(path):
        return True
    if not re.fullmatch(r"[\w./~+-]+", text) or any(map(_is_token, LONG_WORD_PATTERN.findall(text))):
        return False
    top_level = Path(*Path(path).parts[: 2 if path.startswith("/") else 1])
    return os.path.isdir(top_level) or bool(PATH_PATTERN.fullmatch(text))  # noqa: PTH112


def _is_sensitive_name(name: str) -> bool:
    return bool(CREDENTIAL_NAME_PATTERN.fullmatch(name) or SENSITIVE_NAME_PATTERN.search(name))


def _find_secrets(name: str, value: Any) -> Iterator[str]:
    """Yield each private string in `value`, and the parts of it that a library may print separately."""
    if is_public_value(name, value):
        return
    if isinstance(value, dict):
        for key, item in value.items():
            yield from filter(_is_token, [str(key)])
            yield from _find_secrets(name if _is_sensitive_name(name) else str(key), item)
    elif isinstance(value, list | tuple):
        for item in value:
            if not (isinstance(item, str) and shutil.which(item)):
                yield from _find_secrets(name, item)
    else:
        yield (text := str(value))
        parts = [
            *text.splitlines(),
            *filter(_is_token, re.split(r"""[\s=&?:@/,;"']+""", text)),
            *re.findall(r"://[^/\s:]*:([^/\s]+)@", text),
            *re.findall(r"""=\s*["']([^"']+)["']""", text),
            *re.findall(r"""(?:=|\s-[\w-]+\s+|(?i:bearer|basic)\s+)([^\s&"'-][^\s&"']*)""", text),
            *re.findall(r"^[^\s:/]+:([^\s/]\S*)$", text),  # USER:PASSWORD
        ]
        yield from (part for part in parts if not is_public_value("", part) and not shutil.which(part))


def _is_token(text: str) -> bool:
    """Return whether `text` resembles a generated token: it has digits, or capitals after the first character."""
    return len(text) >= MIN_TOKEN_LENGTH and bool(re.search(r"\d|[a-z].*[A-Z]", text)) and not re.search(r"\s", text)


def _list_encodings(secret: str) -> set[str]:
    """Return the forms of `secret` in a URL, a repr and JSON."""
    url_forms = {unquote(secret), quote(secret, safe="", errors="replace"), quote_plus(secret, errors="replace")}
    return {secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], *url_forms}


def _build_secret_pattern(secret: str) -> str:
    if len(secret) < MIN_TOKEN_LENGTH:
        return rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])"
    if _is_token(prefix := secret[:TOKEN_PREFIX_LENGTH]) and re.fullmatch(r"[\w-]+", secret):
        return rf"{re.escape(prefix)}[\w-]*"
    return re.escape(secret)
