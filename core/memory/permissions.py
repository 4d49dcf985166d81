"""VKF's access rules: whether a card may be put to a use. Pure."""

from provenloop.core.memory.document import Fields

RECALL = "internal_question_answering"

_OUTWARD = ("public_release", "external_sharing", "training_data")


def allows(card: Fields, use: str) -> bool:
    rules = card.values.get("access")
    if rules and not isinstance(rules, dict):
        return False  # someone meant to restrict it, and we cannot tell how
    access = Fields(rules)
    allowed, forbidden = ({*map(str.lower, access.texts(key))} for key in ("allowed_uses", "forbidden_uses"))
    if use in forbidden or (allowed and use not in allowed):
        return False
    return not (use in _OUTWARD and card.word("visibility", ("confidential", "restricted", "private")))
