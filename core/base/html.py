"""Rendering every HTML page: one frame, templates that escape, and data that stays data inside a script element."""

from collections.abc import Iterator, Mapping
from functools import cache
from io import BytesIO, IOBase
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from provenloop.core.base.keys import redact
from provenloop.core.base.text import one_line

if TYPE_CHECKING:
    from jinja2 import Environment

_CORE = Path(__file__).parents[1]
_PART_BYTES = 2**15


def render_page(template: Path, data: Mapping[str, object] | None = None, **values: object) -> str:
    return "".join(page_parts(template, data, **values))


def page_parts(template: Path, data: Mapping[str, object] | None = None, **values: object) -> Iterator[str]:
    """Templates name each other by their path in `core`, such as `base/frame.html`. Without `data`, no script runs."""
    found = _templates().get_template(template.relative_to(_CORE).as_posix())
    return found.generate(data=data and _data_parts(data), **values)


def _data_parts(data: Mapping[str, object]) -> Iterator[str]:
    """A value may be a file of JSON. It is cut at its line ends, so that a large page is never in memory whole."""
    from markupsafe import Markup

    for at, (key, value) in enumerate(data.items()):
        yield Markup('{}"{}":').format("," if at else "{", key)
        encoded = value if isinstance(value, IOBase) else BytesIO(msgspec.json.encode(value))
        encoded.seek(0)
        while lines := encoded.readlines(_PART_BYTES):
            # In a script element only '<' can end the data or start a comment.
            yield Markup(redact(b"".join(lines).decode()).replace("<", "\\u003c"))
    yield "}"


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    loader = FileSystemLoader(_CORE)
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, auto_reload=False, trim_blocks=True
    )
    templates.filters["line"] = lambda text, limit=200: one_line(redact(text), limit)
    return templates
