"""The graph of a bundle, and the freshness of its objects. Pure."""

import re
from collections.abc import Iterator, Sequence

from provenloop.core.vkf import dates
from provenloop.core.vkf.objects import RELATIONS, VkfObject
from provenloop.core.vkf.validation import OUT_OF_USE
from provenloop.core.vkf.values import VkfEdge, VkfFreshness, VkfGraph, VkfNode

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
