"""Where each claim came from, and what came of it."""

from collections.abc import Iterator

from provenloop.core.memory.catalog import Catalog
from provenloop.core.memory.model import Lineage, LineageEdge, LineageNode
from provenloop.core.memory.reading import SOURCE_TYPES, Entry


def lineage(catalog: Catalog) -> Lineage:
    entries = [entry for entry in catalog.cards() if entry.claim or entry.finding or entry.type in SOURCE_TYPES]
    entries.sort(key=lambda entry: entry.id)
    ids = {entry.id for entry in entries}
    edges = dict.fromkeys(edge for entry in entries for edge in _edges(entry) if {edge.source, edge.target} <= ids)
    return Lineage(nodes=tuple(_node(catalog, entry) for entry in entries), edges=tuple(edges))


def _node(catalog: Catalog, entry: Entry) -> LineageNode:
    state, belief = catalog.standing(entry)
    if entry.type in SOURCE_TYPES:
        return LineageNode(id=entry.id, type="source", title=entry.title, state="", belief=None)
    return LineageNode(id=entry.id, type=entry.type, title=entry.title, state=state, belief=belief)


def _edges(entry: Entry) -> Iterator[LineageEdge]:
    if entry.finding and entry.finding.claim:
        yield LineageEdge(source=entry.finding.claim, target=entry.id, relation="tested_by")
    if claim := entry.claim:
        if claim.source:
            yield LineageEdge(source=claim.source, target=claim.id, relation="source_of")
        for parent in claim.derived_from:
            yield LineageEdge(source=parent, target=claim.id, relation="parent_of")
        for other in claim.conflicts_with:
            yield LineageEdge(source=min(other, claim.id), target=max(other, claim.id), relation="conflicts_with")
