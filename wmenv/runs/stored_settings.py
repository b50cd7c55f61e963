"""The form in which a run stores a model's settings."""

from typing import Any

from wmenv.worlds.loader import declare_public_settings
from wmenv.worlds.redaction import PUBLIC_NAMES_SETTING, redact_secrets
from wmenv.worlds.settings import Settings


def redact_model_settings(model: str, settings: Settings, salt: str | None = None) -> dict[str, Any]:
    if not settings:  # as for a model object, whose name is in no registry
        return {}
    redacted = redact_secrets(declare_public_settings(model, settings), salt)
    return {name: redacted[name] for name in settings if name != PUBLIC_NAMES_SETTING}
