"""The base of everything that is drawn line by line."""

from typing import ClassVar

from textual.content import Content
from textual.geometry import Size
from textual.strip import Strip
from textual.visual import Visual
from textual.widget import Widget

from provenloop.tui.look import MUTED
from provenloop.tui.phrases import BLANK, join, line


class Lines(Widget):
    """Asks `line_at` for the visible lines only, and keeps them until `redraw`."""

    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._strips: dict[int, Strip] = {}
        self._drawn_at = Size()

    def line_at(self, y: int) -> Content:
        raise NotImplementedError

    def redraw(self) -> None:
        self._strips.clear()
        self.refresh()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def render_line(self, y: int) -> Strip:
        if self._drawn_at != self.size:
            self._drawn_at = self.size
            self._strips.clear()
        if y not in self._strips:
            self._strips[y] = self.strip_of(self.line_at(y), self.size.width)
        return self._strips[y]

    def strip_of(self, content: Content, width: int) -> Strip:
        style = self.visual_style
        strips = Visual.to_strips(self, content, width, 1, style, apply_selection=False, pad=True) if width else []
        return strips[0] if strips else Strip.blank(width, style.rich_style)


class Pane(Lines, can_focus=True):
    """Has a border and a title, and can be focused, filtered and zoomed."""

    ALLOW_MAXIMIZE: ClassVar[bool | None] = True

    def __init__(self, title: str, *, empty: str = "", about: str = "", id: str | None = None) -> None:
        super().__init__(id=id)
        self.title = title
        self.empty = empty
        self.about = about
        self.filter = ""
        self.retitle(title)

    def retitle(self, title: str) -> None:
        self.title = title
        self.border_title = join(
            line(title), line(self.filter and f"/{self.filter}", "italic").pad_left(bool(self.filter))
        )

    def set_filter(self, text: str) -> None:
        self.filter = text.strip()
        self.retitle(self.title)
        self.rebuild()

    def matches(self, text: str) -> bool:
        text = text.casefold()
        return all(word in text for word in self.filter.casefold().split())

    def rebuild(self) -> None:
        """After a change of data, filter or size."""
        self.redraw()

    def on_resize(self) -> None:
        self.rebuild()

    def empty_line(self, y: int) -> Content:
        text = "Nothing matches the filter. Esc clears it." if self.filter else self.empty
        lines = line(text, MUTED).wrap(max(1, self.size.width - 2))
        return lines[y].pad_left(1) if y < len(lines) else BLANK
