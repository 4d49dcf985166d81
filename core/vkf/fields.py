"""What each key of the front matter may hold. Pure."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from provenloop.core.vkf import dates

CONFIDENCES = ("low", "medium", "high", "very_high")

# A rule returns what the value must be, or nothing if it is that.
Rule = Callable[[Any], str]


def flawed_fields(fields: Mapping[Any, Any]) -> Iterator[tuple[str, str]]:
    """Each key whose value is wrong, with what it must be."""
    for key, rule in _RULES.items():
        if key in fields and (wanted := rule(fields[key])):
            yield key, wanted


def _string(value: Any) -> str:
    return "" if isinstance(value, str) else "text (quote it)"


def _title(value: Any) -> str:
    return _string(value) or ("" if value else "text that is not empty")


def _alias(value: Any) -> str:
    is_alias = isinstance(value, str) and re.fullmatch("[a-z][a-z0-9_]*:[a-z0-9][a-z0-9_-]*", value)
    return "" if is_alias else "like 'claim:some_name', in lower case"


def _strings(value: Any) -> str:
    return "" if isinstance(value, list) and all(isinstance(item, str) for item in value) else "a list of strings"


def _one_of(*words: str) -> Rule:
    return lambda value: "" if value in words else f"one of {', '.join(words)}"


def _date(value: Any) -> str:
    if value in (None, "") or (isinstance(value, str) and dates.iso_day(value)):
        return ""
    meant = dates.possible_days(value) if isinstance(value, str) else []
    return f"an ISO 8601 date, such as {' or '.join(meant) or '2026-01-31'}"


def _map(**rules: Rule) -> Rule:
    def check(value: Any) -> str:
        if not isinstance(value, dict):
            return "a map"
        flaws = ((key, rule(value[key])) for key, rule in rules.items() if key in value)
        return next((f"a map whose '{key}' is {wanted}" for key, wanted in flaws if wanted), "")

    return check


def _evidence(value: Any) -> str:
    if not isinstance(value, list) or not all(isinstance(item, dict) and "source" in item for item in value):
        return "a list of maps, each with a 'source'"
    return next((f"a list, each item {wanted}" for wanted in map(_EVIDENCE_ITEM, value) if wanted), "")


_VISIBILITY = _one_of("public", "internal", "confidential", "restricted", "private")
_EVIDENCE_TYPES = "document dataset experiment survey log code policy human_review external_source artifact other"
_STATUSES = "draft active verified stale deprecated superseded archived disputed retracted"
_ACCESS_LISTS = ("allowed_uses", "forbidden_uses", "allowed_roles", "denied_roles", "requires_review_for")
_EVIDENCE_ITEM = _map(
    source=_string,
    id=_string,
    last_checked=_string,
    visibility=_VISIBILITY,
    strength=_one_of("weak", "moderate", "strong", "definitive"),
    type=_one_of(*_EVIDENCE_TYPES.split()),
)
_RULES: dict[str, Rule] = {
    "id": _alias,
    "title": _title,
    **dict.fromkeys(("summary", "description", "resource", "vkf_version", "okf_version"), _string),
    "status": _one_of(*_STATUSES.split()),
    "visibility": _VISIBILITY,
    "confidence": _one_of(*CONFIDENCES),
    "profile": lambda value: "" if type(value) is int and 0 <= value <= 2 else "0, 1 or 2",
    **dict.fromkeys(("owners", "tags", "depends_on", "supersedes", "conflicts_with", "derived_from"), _strings),
    **dict.fromkeys(("created", "last_verified", "valid_until", "timestamp"), _date),
    "superseded_by": lambda value: "" if value is None or isinstance(value, str) else "one reference, or null",
    "evidence": _evidence,
    "access": _map(**dict.fromkeys(_ACCESS_LISTS, _strings)),
    "verification": _map(command=_string, expected=_map(), artifacts=_strings),
}
