"""Dates as VKF wants them, and as people write them. Pure."""

import re
from datetime import UTC, date, datetime

_SPELLINGS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%Y %B %d")
_YEAR_LAST = ("%d %m %Y", "%m %d %Y")
_CLOCK = re.compile(r"[Tt ]+\d\d?:\d\d.*")


def today() -> str:
    return datetime.now(UTC).date().isoformat()


def iso_day(text: str) -> str | None:
    """YYYY-MM-DD of an ISO 8601 date or date-time; None for anything else."""
    try:
        return datetime.fromisoformat(text.strip()).date().isoformat()
    except ValueError:
        return None


def possible_days(text: str) -> list[str]:
    """Every day that the text may mean, earliest first: two for 01/02/2026, none for nonsense."""
    if not text or (day := iso_day(text)):
        return [day] if text and day else []
    bare = re.sub(r"(?i)(?<=\d)(?:st|nd|rd|th)\b|(?<=\bsep)t\b", "", _CLOCK.sub("", text))
    spaced = " ".join(re.findall(r"[A-Za-z]+|\d+", bare))
    days = (_parsed(spaced, spelling) for spelling in (*_SPELLINGS, *_YEAR_LAST))
    return sorted({parsed.isoformat() for parsed in days if parsed})


def _parsed(text: str, spelling: str) -> date | None:
    try:
        return datetime.strptime(text, spelling).replace(tzinfo=UTC).date()
    except ValueError:
        return None
