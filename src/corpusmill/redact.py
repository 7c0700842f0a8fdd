"""Keeps credentials out of manifests and messages."""

import re
from typing import Any

_USER = re.compile(r"(?<=://)[^/\s]*@")
# Outside HTTP, a "?" with no "=" after it is part of a glob.
_QUERY = re.compile(r"""(?i)(https?://[^?\s]*)\?[^\s'"]*|(://[^?\s]*)\?[^\s'"]*=[^\s'"]*""")
_SECRET_SETTING = re.compile(
    r"(?i)storage_options|password|passwd|secret|credential|authorization|api_?key|(?:access|auth|api|hf)_(?:token|key)"
    r"|^(?:token|key|auth|headers|cookies?)$"
)
#: Settings in which a URL is something to match, not a place to reach.
_PATTERN_SETTINGS = ("when", "where")


def redact(text: str) -> str:
    """The text without the users, passwords and queries of its URLs."""
    return _QUERY.sub(r"\1\2", _USER.sub("", text))


def redact_settings(value: Any, setting: str = "") -> Any:
    """A JSON value without secret settings, and with its URLs redacted."""
    is_section = isinstance(value, dict) and "type" in value  # A source may be named anything.
    if value and not is_section and _SECRET_SETTING.search(setting):
        return "(hidden)"
    if isinstance(value, dict):
        return {key: redact_settings(item, str(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [redact_settings(item) for item in value]
    return redact(value) if isinstance(value, str) and setting not in _PATTERN_SETTINGS else value
