"""DOIs, arXiv ids, addresses and titles, each in the one form that can be compared. Pure."""

import re
from functools import lru_cache
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from provenloop.core.literature.values import Source
from provenloop.core.memory.words import words

ARXIV_ID = r"\d{2}(?:0[1-9]|1[0-2])\.\d{4,5}|[a-z-]{2,12}(?:\.[a-z]{2})?/\d{7}"
DOI = r"10\.\d{4,9}/\S+"

_ARXIV = re.compile(
    r"(?:(?:https?://)?(?:www\.|export\.)?arxiv\.org/(?:abs|pdf|html)/|https?://huggingface\.co/papers/"
    rf"|(?:https?://(?:dx\.)?doi\.org/|doi: ?)?10\.48550/arxiv\.|arxiv: ?)?"
    rf"({ARXIV_ID})(?:v\d+)?(?:\.pdf)?/?(?:[?#].*)?",
    re.IGNORECASE,
)
_DOI = re.compile(rf"(?:(?:https?://)?(?:dx\.|www\.)?doi\.org/|doi: ?)?({DOI})", re.IGNORECASE)
_TRACKING = re.compile(r"utm_.*|fbclid|gclid|ref|ref_src|spm")


def arxiv_id(text: str) -> str:
    """Without its version; empty unless all of `text` names an arXiv paper."""
    found = _ARXIV.fullmatch(text.strip())
    return found[1].lower() if found else ""


def doi(text: str) -> str:
    """Empty for arXiv's own DOIs, which Crossref does not know."""
    found = _DOI.fullmatch(unquote(text.strip()))
    return found[1].lower().rstrip(".,;") if found and not arxiv_id(text) else ""


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


@lru_cache(maxsize=4096)
def canonical_url(url: str) -> str:
    if not is_web_address(url):
        return url
    parts = urlsplit(url)
    query = urlencode(sorted(pair for pair in parse_qsl(parts.query) if not _TRACKING.fullmatch(pair[0])))
    return parts.netloc.lower().removeprefix("www.") + parts.path.rstrip("/") + (f"?{query}" if query else "")


@lru_cache(maxsize=4096)
def title_key(title: str) -> str:
    return " ".join(words(re.sub(r"(?i)^\W*(retracted|withdrawn)( article)?:", "", title)))


def names(source: Source) -> list[str]:
    """Every name under which it may be recognised, the most stable first."""
    known = (("doi", source.doi), ("arxiv", source.arxiv), ("record", source.record))
    return [*(f"{kind}:{value}" for kind, value in known if value), f"url:{canonical_url(source.url)}"]
