"""Whether one card passes VKF's validation, judged without reading the rest of the bundle."""

from provenloop.core.memory.catalog import Catalog
from provenloop.core.memory.reading import Entry
from provenloop.core.vkf.dates import today
from provenloop.core.vkf.objects import manifest_profile, read_object
from provenloop.core.vkf.validation import cycles, object_issues


def first_error(catalog: Catalog, entry: Entry, profile: int | None = None) -> str:
    """As 'path:line: what is wrong'; empty if the card is valid at this profile, or else at the bundle's."""
    folder = catalog.bundle.folder
    profile = manifest_profile(folder) if profile is None else profile
    card = read_object(folder, entry.path)
    for issue in object_issues(card, profile, lambda name: catalog.resolve(name) is not None, today()):
        if issue.level == "ERROR":
            return f"{issue.path}:{issue.line}: {issue.message}"

    def needs(card_id: str) -> list[str]:
        needing = catalog.get(card_id)
        return [found.id for found in map(catalog.resolve, needing.depends_on if needing else ()) if found]

    if profile and len(catalog.paths(entry.id)) > 1:
        return f"{entry.path}:{card.line_of('id')}: another card has the id {entry.id} too"
    if profile and any(entry.id in cycle for cycle in cycles([entry.id], needs)):
        return f"{entry.path}:{card.line_of('depends_on')}: 'depends_on' forms a cycle"
    return ""
