"""Keeps credentials out of manifests and messages."""

import re
from typing import Any

_USER = re.compile(r"(?<=://)[^/\s]*@")
# Outside HTTP, a "?" with no "=" after it is part of a glob.
_QUERY = re.compile(r"""(?i)(https?://[^?\s]*)\?[^\s'"]*|(://[^?\s]*)\?[^\s'"]*=[^\s'"]*""")
_SECRET_SETTING = re.compile(
    r"(?i)storage_options|password|secret|credential|api_?key|(?:access|auth|hf)_token|^token$"
)


def redact(value: Any) -> Any:
    """A string or JSON value without the users, passwords and queries of URLs, or secret settings."""
    if isinstance(value, str):
        return _QUERY.sub(r"\1\2", _USER.sub("", value))
    if isinstance(value, dict):
        return {
            key: "(hidden)" if item and _SECRET_SETTING.search(str(key)) else redact(item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [redact(item) for item in value]
    return value
