"""Keeps credentials in model settings out of stored files, logs and error messages.

A credential can have any name, so a value is public only if its form rules one out: a number, a path, a device or a
dtype. Every other value is private.
"""

import hashlib
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

import msgspec

from wmenv.io.secret_masking import CREDENTIAL_NAME_PATTERN, REDACTED, TextMasker, is_public_value

PUBLIC_NAMES_SETTING = "public_settings"
# About 0.1 s and 32 MB per guess. The digest is so short that a search over a large space finds mostly collisions.
SCRYPT_PARAMETERS = {"n": 2**15, "r": 8, "p": 1, "maxmem": 2**26, "dklen": 3}


def redact_secrets(settings: Mapping[str, Any], salt: str | None = None) -> dict[str, Any]:
    """Return `settings` for storage and display, with each private value replaced by a placeholder.

    With a `salt`, the placeholder contains a digest of the value, except for a known credential.
    """
    redacted = {}
    for name, value in settings.items():
        if CREDENTIAL_NAME_PATTERN.fullmatch(name):
            redacted[name] = REDACTED
        elif _is_public_setting(name, settings):
            redacted[name] = _remove_credentials(value)
        else:
            redacted[name] = REDACTED if salt is None else _format_digest(name, value, salt)
    return redacted


def matches_stored_value(name: str, value: Any, stored_value: Any, salt: str) -> bool:
    """Return whether `stored_value`, a digest or a plain value, represents `value`. Known credentials are ignored."""
    # In a plain value from 0.2.0, a credential's placeholder also replaced the query parameters that followed it.
    return _remove_credentials(stored_value, r"\S+") == _remove_credentials(value, r"\S+") or (
        isinstance(stored_value, str) and stored_value == _format_digest(name, value, salt)
    )


class SecretMasker(TextMasker):
    """Masks the private values of `settings`, in addition to the credentials that `TextMasker` recognizes."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__({name: value for name, value in settings.items() if not _is_public_setting(name, settings)})


def _is_public_setting(name: str, settings: Mapping[str, Any]) -> bool:
    declared_names = settings.get(PUBLIC_NAMES_SETTING) or ()
    is_declared = name in (PUBLIC_NAMES_SETTING, declared_names) or (
        isinstance(declared_names, list | tuple) and name in declared_names
    )
    return (is_declared and not CREDENTIAL_NAME_PATTERN.fullmatch(name)) or is_public_value(name, settings[name])


def _remove_credentials(value: Any, value_pattern: str = r"[^\s&]+") -> Any:
    """Replace the known credentials inside `value`: mapping entries, NAME=VALUE assignments and URL user info."""
    if isinstance(value, dict):
        return {
            str(name): REDACTED
            if CREDENTIAL_NAME_PATTERN.fullmatch(str(name))
            else _remove_credentials(item, value_pattern)
            for name, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_remove_credentials(item, value_pattern) for item in value]
    if not isinstance(value, str):
        return value
    value = re.sub(r"(?<=://)[^/\s]*@", f"{REDACTED}@", value)
    return re.sub(rf"(?i)\b({CREDENTIAL_NAME_PATTERN.pattern})={value_pattern}", rf"\1={REDACTED}", value)


def _format_digest(name: str, value: Any, salt: str) -> str:
    # The salt is not random, because independent shards of a run must write equal configs.
    content = msgspec.json.encode(_remove_credentials(value), order="deterministic")
    return f"(hidden {_compute_scrypt(content, f'wmenv/{salt}/{name}'.encode())})"


@cache
def _compute_scrypt(content: bytes, salt: bytes) -> str:
    return hashlib.scrypt(content, salt=salt, **SCRYPT_PARAMETERS).hex()
