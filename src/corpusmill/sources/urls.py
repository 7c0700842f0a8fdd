"""URLs as messages may show them."""

import re

_USER = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(https?://[^?\s]*)\?[^\s'\"]*|(://[^?\s]*)\?[^\s'\"]*=[^\s'\"]*", re.IGNORECASE)


def is_http(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def shown(text: str) -> str:
    """`text` without the credentials and query strings of the URLs in it."""
    return _QUERY.sub(r"\1\2", _USER.sub("", text))
