"""The graph of a bundle, the freshness of its objects, and the HTML page that shows both."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from provenloop.core.base.html import render_page
from provenloop.core.base.text import one_line
from provenloop.core.vkf import dates
from provenloop.core.vkf.objects import RELATIONS, VkfObject
from provenloop.core.vkf.validation import OUT_OF_USE, validate
from provenloop.core.vkf.values import VkfEdge, VkfFreshness, VkfGraph, VkfNode

_SHOWN = 1500  # characters of a card's body
_FACTS = ("status", "memory_state", "belief", "outcome", "visibility", "valid_until")
_LINK = re.compile(r"\[[^\[\]]*\]\(([^()\s]+)(?: [^()\n]*)?\)")


def graph(objects: Sequence[VkfObject], *, typed_only: bool = False) -> VkfGraph:
    nodes = (
        VkfNode(
            id=each.id,
            concept_id=each.path_id,
            alias=each.alias,
            type=each.string("type"),
            title=each.string("title"),
            status=each.string("status"),
            visibility=each.string("visibility"),
            path=each.path,
        )
        for each in objects
    )
    edges = (edge for each in objects for edge in _edges(each) if edge.typed or not typed_only)
    return VkfGraph(nodes=tuple(nodes), edges=tuple(edges))


def freshness(each: VkfObject, today: str) -> VkfFreshness:
    status, until = each.string("status"), _day(each, "valid_until")
    if until and until < today:
        word = "stale"
    elif status and status.lower() in ("stale", *OUT_OF_USE):
        word = status.lower()
    else:
        word = "fresh" if until else "unknown"
    return VkfFreshness(
        id=each.id,
        concept_id=each.path_id,
        path=each.path,
        status=status,
        freshness=word,
        last_verified=_day(each, "last_verified"),
        valid_until=until,
    )


def page(objects: Sequence[VkfObject], title: str, profile: int, today: str) -> str:
    report = validate(objects, profile, today)
    number = {name: position for position, each in enumerate(objects) for name in each.names}
    problems: dict[str, list[str]] = {}
    for issue in report.issues:
        if issue.level != "INFO":
            problems.setdefault(issue.path, []).append(f"{issue.level}, line {issue.line}: {issue.message}")
    nodes = [
        {
            "id": each.id,
            "path": each.path,
            "type": each.string("type") or "?",
            "title": one_line(each.string("title") or each.id),
            "visibility": each.string("visibility") or "internal",
            "freshness": freshness(each, today).freshness,
            "facts": [f"{key}: {each.string(key)}" for key in _FACTS if each.string(key)],
            "problems": problems.get(each.path, []),
            "body": each.body.strip()[:_SHOWN],
        }
        for each in objects
    ]
    edges = dict.fromkeys(
        (number[edge.source], number[edge.target], edge.relation)
        for edge in graph(objects).edges
        if edge.target in number and number[edge.source] != number[edge.target]
    )
    summary = [
        f"Profile {profile} ({report.profile_name})",
        f"errors: {report.summary['ERROR']}",
        f"warnings: {report.summary['WARNING']}",
    ]
    return graph_page({"nodes": nodes, "edges": list(edges)}, title, summary, valid=report.valid)


def graph_page(
    data: Mapping[str, object], title: str, summary: list[str], *, valid: bool = True, layout: str = ""
) -> str:
    """`layout` names a script that replaces the force-directed layout."""
    template = Path(__file__).with_name("page.html")
    return render_page(template, data, title=title, summary=summary, valid=valid, layout=layout)


def _day(each: VkfObject, key: str) -> str | None:
    days = dates.possible_days(each.string(key) or "")
    return days[0] if len(days) == 1 else None


def _edges(each: VkfObject) -> Iterator[VkfEdge]:
    for key in RELATIONS:
        for target in each.references(key):
            yield VkfEdge(source=each.id, target=target, relation=key)
    for block in each.blocks:
        for target in block.sources:
            yield VkfEdge(source=block.id or each.id, target=target, relation="evidenced_by")
    for link in _LINK.findall(each.body):
        if not link.startswith(("http://", "https://", "#")):
            target = link.removeprefix("/").removesuffix(".md")
            yield VkfEdge(source=each.path_id, target=target, relation="links_to", typed=False)
