"""What data sets write in place of a language that they do not know."""

import re
from functools import lru_cache

# `NA` is R's missing value, but `na` is Nauruan.
_PLACEHOLDER = re.compile(
    r"NA|(?i:\W*(?:un|unk|unknown|und(?:[-_]\w+)?|undefined|undetermined|unspecified|none|null|nan|n/a|xx|zxx|mis|mul"
    r"|auto|other|未知|)\W*)"
)


@lru_cache(maxsize=4096)
def names_a_language(label: str | None) -> bool:
    return not _PLACEHOLDER.fullmatch(label or "")
