"""Setting one value in a JSON text, so that every other character stays as it was. Pure."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_DECODER = json.JSONDecoder()
_BETWEEN = re.compile(r"[\s,:]*")


class _Member(NamedTuple):
    key: str
    key_start: int
    start: int
    end: int


def with_value(text: str, keys: Sequence[str], value: object) -> str:
    """`text` is a valid JSON object, and each key but the last names an object or nothing."""
    newline = "\r\n" if "\r\n" in text else "\n"
    start = text.index("{")
    top = next(_members(text, start), None)
    unit = _indent(text, top.key_start) if top else "  "
    outer, missing = "", list(keys)

    def written(content: object, indent: str | None) -> str:
        if indent is None or unit is None:
            return json.dumps(content, ensure_ascii=False)
        return json.dumps(content, indent=unit, ensure_ascii=False).replace("\n", newline + indent)

    while True:
        members, key = list(_members(text, start)), missing.pop(0)
        # Of two equal keys, readers take the last.
        if not (found := next((member for member in reversed(members) if member.key == key), None)):
            break
        if not missing:
            return text[: found.start] + written(value, _indent(text, found.key_start)) + text[found.end :]
        start, outer = found.start, _indent(text, found.key_start) or ""
    for inner in reversed(missing):
        value = {inner: value}
    if not members:
        return text[:start] + written({key: value}, outer) + text[_DECODER.raw_decode(text, start)[1] :]
    last = members[-1]
    indent = _indent(text, last.key_start)
    gap = " " if indent is None else newline + indent
    return f"{text[: last.end]},{gap}{written(key, None)}: {written(value, indent)}{text[last.end :]}"


def _members(text: str, start: int) -> Iterator[_Member]:
    position = _skip(text, start + 1)
    while text[position] != "}":
        key, after_key = _DECODER.raw_decode(text, position)
        value_start = _skip(text, after_key)
        end = _DECODER.raw_decode(text, value_start)[1]
        yield _Member(key, position, value_start, end)
        position = _skip(text, end)


def _skip(text: str, position: int) -> int:
    between = _BETWEEN.match(text, position)
    return between.end() if between else position


def _indent(text: str, position: int) -> str | None:
    """None if something else stands before it on its line."""
    before = text[text.rfind("\n", 0, position) + 1 : position]
    return None if before.strip(" \t") else before
