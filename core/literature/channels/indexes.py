"""The scholarly indexes: Semantic Scholar, OpenAlex and Crossref."""

import os
from collections.abc import Callable
from dataclasses import replace
from itertools import chain, zip_longest
from typing import Any
from urllib.parse import quote

from provenloop.core.literature.channels.channel import Channel, paged, untagged
from provenloop.core.literature.net.http import ChannelError
from provenloop.core.literature.net.service import Pace, Service
from provenloop.core.literature.values import Source
from provenloop.core.memory.words import words

_SCHOLAR_FIELDS = "title,abstract,year,publicationDate,authors,externalIds,url,venue,openAccessPdf"
_OPENALEX_FIELDS = (
    "id,doi,title,publication_date,authorships,primary_location,best_oa_location,abstract_inverted_index,is_retracted"
)
_CROSSREF_FIELDS = "DOI,title,subtitle,abstract,author,issued,container-title,updated-by"


def _plain_words(query: str) -> str:
    """Hyphenated terms match nothing at Semantic Scholar, and OpenAlex reads capitals as operators."""
    return " ".join(words(query)) if query.isascii() else query.lower().replace("-", " ")


def scholar_paper(paper: dict[str, Any]) -> Source:
    ids = paper.get("externalIds") or {}
    page = f"https://www.semanticscholar.org/paper/{paper['paperId']}" if paper["paperId"] else ""
    return Source(
        title=paper.get("title") or "",
        url=paper.get("url") or page,
        snippet=paper.get("abstract") or "",
        authors=tuple(author.get("name") or "" for author in paper.get("authors") or ()),
        date=paper.get("publicationDate") or str(paper.get("year") or ""),
        venue=paper.get("venue") or "",
        doi=ids.get("DOI") or "",
        arxiv=ids.get("ArXiv") or "",
        pdf=(paper.get("openAccessPdf") or {}).get("url") or "",
    )


def _ask_scholar(service: Service, path: str, **params: object) -> Any:
    return service.json(f"/graph/v1/paper/{path}", {**params, "fields": _SCHOLAR_FIELDS}, {"x-api-key": service.key})


def search_scholar(service: Service, query: str, limit: int) -> list[Source]:
    def page(_: int, start: int) -> tuple[list[Source], bool]:
        reply = _ask_scholar(service, "search", query=_plain_words(query), offset=start, limit=min(limit - start, 100))
        papers = reply["data"] if reply["total"] else []
        return [scholar_paper(paper) for paper in papers], "next" in reply

    return paged(page, limit)


def search_citations(service: Service, query: str, limit: int) -> list[Source]:
    """What the best match cites and what cites it, in turns."""
    best = _ask_scholar(service, "search", query=_plain_words(query), limit=1)
    if not best["total"]:
        return []
    paper = quote(best["data"][0]["paperId"], safe="")

    def linked(path: str, wrapper: str) -> list[Source]:
        def page(_: int, start: int) -> tuple[list[Source], bool]:
            reply = _ask_scholar(service, f"{paper}/{path}", offset=start, limit=min(limit, 100))
            return [scholar_paper(item[wrapper]) for item in reply["data"] or ()], "next" in reply

        return paged(page, (limit + 1) // 2)

    both = zip_longest(linked("references", "citedPaper"), linked("citations", "citingPaper"))
    return [source for source in chain.from_iterable(both) if source][:limit]


def openalex_work(work: dict[str, Any]) -> Source:
    index = work.get("abstract_inverted_index") or {}
    placed = sorted((position, word) for word, positions in index.items() for position in positions)
    location = work.get("primary_location") or {}
    return Source(
        title=untagged(work.get("title")),
        url=work.get("doi") or location.get("landing_page_url") or work["id"],
        snippet=" ".join(word for _, word in placed),
        authors=tuple(entry["author"].get("display_name") or "" for entry in work.get("authorships") or ()),
        date=work.get("publication_date") or "",
        venue=(location.get("source") or {}).get("display_name") or "",
        doi=work.get("doi") or "",
        pdf=(work.get("best_oa_location") or {}).get("pdf_url") or "",
        retracted=bool(work.get("is_retracted")),
    )


def search_openalex(service: Service, query: str, limit: int) -> list[Source]:
    def page(index: int, start: int) -> tuple[list[Source], bool]:
        params = {"search": _plain_words(query), "per_page": min(limit, 100), "page": index + 1}
        reply = service.json("/works", {**params, "select": _OPENALEX_FIELDS, "api_key": service.key})
        sources = [openalex_work(work) for work in reply["results"]]
        return sources, start + len(sources) < reply["meta"]["count"]

    return paged(page, limit)


def crossref_work(work: dict[str, Any]) -> Source:
    parts = ((work.get("issued") or {}).get("date-parts") or [[]])[0]
    people = work.get("author") or ()
    updates = {update.get("type") for update in work.get("updated-by") or ()}
    return Source(
        title=untagged(": ".join([*(work.get("title") or [])[:1], *(work.get("subtitle") or [])[:1]])),
        url=f"https://doi.org/{work['DOI']}",
        snippet=untagged(work.get("abstract")).strip().removeprefix("Abstract "),
        authors=tuple(one.get("name") or f"{one.get('given', '')} {one.get('family', '')}" for one in people),
        date="-".join(f"{part:02}" for part in parts if part),
        venue=untagged((work.get("container-title") or [""])[0]),
        doi=work["DOI"],
        retracted=bool(updates & {"retraction", "withdrawal", "removal"}),
    )


def search_crossref(service: Service, query: str, limit: int) -> list[Source]:
    def page(_: int, start: int) -> tuple[list[Source], bool]:
        params = {"query": query, "rows": limit - start, "offset": start, "select": _CROSSREF_FIELDS}
        message = service.json("/works", {**params, "mailto": os.environ.get("PROVENLOOP_CONTACT", "")})["message"]
        sources = [crossref_work(work) for work in message["items"]]
        return sources, start + len(sources) < message["total-results"]

    return paged(page, limit)


def _unless_unknown(look_up: Callable[[], Source]) -> Source | None:
    try:
        return look_up()
    except ChannelError as error:
        if error.status == 404:
            return None
        raise


def look_up_crossref(service: Service, doi: str) -> Source | None:
    return _unless_unknown(lambda: crossref_work(service.json(f"/works/{quote(doi)}")["message"]))


def look_up_openalex(service: Service, doi: str) -> Source | None:
    return _unless_unknown(lambda: openalex_work(service.json(f"/works/doi:{quote(doi)}", {"api_key": service.key})))


SEMANTIC_SCHOLAR = Channel(
    "semantic_scholar",
    "Papers of all fields",
    "https://api.semanticscholar.org",
    search_scholar,
    pace=Pace(1, 1, 1),
    key_variable="SEMANTIC_SCHOLAR_API_KEY",
    aliases=("s2",),
)
CITATION_GRAPH = replace(
    SEMANTIC_SCHOLAR,
    name="citation_graph",
    description="The references and citations of Semantic Scholar's best match",
    search=search_citations,
    service="semantic_scholar",
    most_queries=1,
    aliases=(),
)
OPENALEX = Channel(
    "openalex",
    "Papers of all fields, with retractions",
    "https://api.openalex.org",
    search_openalex,
    key_variable="OPENALEX_API_KEY",
    most_queries=3,
)
CROSSREF = Channel(
    "crossref", "Published papers by DOI", "https://api.crossref.org", search_crossref, pace=Pace(1, 1, 1)
)
