"""A recipe as written: YAML that remembers where each key came from, for error messages."""

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import yaml

from corpusmill.errors import UsageError

_BOOL, _DATE = "tag:yaml.org,2002:bool", "tag:yaml.org,2002:timestamp"


class Section(dict[Any, Any]):
    """A mapping that knows its own place and those of its keys, such as `web.yaml:14`."""

    def __init__(self, place: str) -> None:
        super().__init__()
        self.place = place
        self.places: dict[Any, str] = {}

    def put(self, key: Any, value: Any, place: str) -> None:
        self[key], self.places[key] = value, place

    def place_of(self, *path: Any) -> str:
        """The place of the deepest part of `path` that exists."""
        if not path or path[0] not in self:
            return self.place
        inner = self[path[0]]
        if isinstance(inner, Section) and len(path) > 1 and path[1] in inner:
            return inner.place_of(*path[1:])
        return self.places[path[0]]


def located(value: Any, place: str) -> Any:
    """A copy of a Python value in which every mapping is a Section at `place`."""
    if isinstance(value, Mapping):
        section = Section(place)
        for key, item in value.items():
            section.put(key, located(item, place), place)
        return section
    return [located(item, place) for item in value] if isinstance(value, list | tuple) else value


class _Loader(yaml.SafeLoader):
    # As in YAML 1.2: `no` is Norwegian, not false, and a date stays text.
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [
            (tag, re.compile(r"(?i)^(?:true|false)$") if tag == _BOOL else pattern)
            for tag, pattern in resolvers
            if tag != _DATE
        ]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }
    file_name = ""

    def section(self, node: yaml.MappingNode) -> Section:
        def place(of: yaml.Node) -> str:
            return f"{self.file_name}:{of.start_mark.line + 1}"

        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise UsageError(f"{place(key)}: {key.value!r} is given twice. Remove one.")
            seen.add(str(key.value))
        self.flatten_mapping(node)
        section = Section(place(node))
        for key, value in node.value:
            section.put(self.construct_scalar(key), self.construct_object(value, deep=True), place(key))
        return section


_Loader.add_constructor("tag:yaml.org,2002:map", _Loader.section)


def parse_yaml(content: str | bytes, file_name: str) -> Any:
    try:
        loader = _Loader(content)
        loader.file_name = file_name
        return loader.get_single_data()
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        fix = (
            "Indent with spaces, not tabs."
            if "\\t" in str(error.problem)
            else "Check the indentation, and quote values that hold ': ' or start with a quote or '*'."
        )
        raise UsageError(f"{file_name}{line}: not valid YAML: {error.problem}. {fix}") from None
    except yaml.reader.ReaderError as error:
        raise UsageError(f"{file_name}: not UTF-8 text ({error.reason}). Save it as UTF-8.") from None
    except RecursionError:
        raise UsageError(f"{file_name}: nested too deeply to be a recipe.") from None


def choices(wrong: Any, known: Iterable[str]) -> str:
    """The fix for an unknown name."""
    known = sorted(known) if isinstance(known, set) else list(known)
    close = difflib.get_close_matches(str(wrong).lower(), known, 1)
    return (f"Did you mean {close[0]!r}? " if close else "") + f"Choose from: {', '.join(known) or '(none)'}."
