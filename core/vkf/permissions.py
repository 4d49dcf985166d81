"""VKF's access rules: whether a card may be put to a use. Pure."""

import re
from collections.abc import Mapping
from typing import Any

from provenloop.core.vkf.values import VkfPermission

RECALL = "internal_question_answering"

_OUTWARD = ("public_release", "external_sharing", "training_data")
_CLOSED = ("confidential", "restricted", "private")


def permission(fields: Mapping[Any, Any], use: str, role: str | None = None) -> VkfPermission:
    """Keys and words count in any letter case: a restriction is never lost to its spelling."""
    access = _normal_keys(fields).get("access") or {}
    if not isinstance(access, Mapping):
        return VkfPermission(allowed=False, reason="'access' is not a map, so what it permits is unknown")
    rules = {key: _words(value) for key, value in _normal_keys(access).items()}
    use, role = _normal(use), role and _normal(role)

    def names(key: str, word: str) -> bool:
        return word in rules.get(key, ())

    def omits(key: str, word: str) -> bool:
        return bool(rules.get(key)) and not names(key, word)

    denials = (
        (role and names("denied_roles", role), f"the role '{role}' is in denied_roles"),
        (role and omits("allowed_roles", role), f"the role '{role}' is not in allowed_roles"),
        (names("forbidden_uses", use), f"the use '{use}' is in forbidden_uses"),
        (omits("allowed_uses", use), f"the use '{use}' is not in allowed_uses"),
        (use in _OUTWARD and is_closed(fields), f"its visibility rules out '{use}'"),
    )
    if reason := next((reason for applies, reason in denials if applies), ""):
        return VkfPermission(allowed=False, reason=reason)
    review = names("requires_review_for", use)
    return VkfPermission(allowed=True, requires_review=review, reason="allowed after review" if review else "allowed")


def is_closed(fields: Mapping[Any, Any]) -> bool:
    """Confidential, restricted or private."""
    return not _words(_normal_keys(fields).get("visibility")).isdisjoint(_CLOSED)


def _normal(word: object) -> str:
    return re.sub("[ -]", "_", str(word).strip().lower())


def _normal_keys(fields: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key).lower().replace("-", "_"): value for key, value in fields.items()}


def _words(value: object) -> set[str]:
    items = value if isinstance(value, list) else value.split(",") if isinstance(value, str) else []
    return {_normal(item) for item in items if isinstance(item, str | int) and item != ""}
