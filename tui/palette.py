"""The command palette: every action, under the words of its key's tooltip."""

from collections.abc import Iterator
from functools import partial

from textual.app import SystemCommand
from textual.binding import Binding

from provenloop.tui.screens.page import Page

_WITHOUT_A_KEY = {
    "Show or hide the chart and all experiments": "app.overlay",
    "Show the contradictions in memory": "app.go('contradictions')",
    "Find transfers from other fields": "app.go('transfers')",
    "Write the report and the two pages": "app.write_reports",
}


def commands(page: Page) -> Iterator[SystemCommand]:
    app = page.app
    here = [(node, binding) for node, binding, _, _ in page.active_bindings.values()]
    # A focused text field hides the keys that are letters.
    everywhere = [(page, binding) for binding in Binding.make_bindings(Page.BINDINGS) if _is_possible(page, binding)]
    found: dict[str, SystemCommand] = {}
    for node, binding in sorted([*here, *everywhere], key=lambda pair: len(app.get_key_display(pair[1]))):
        if binding.tooltip and "command_palette" not in binding.action and binding.id != "overlay":
            run = partial(app.run_action, binding.action, node)
            found.setdefault(
                binding.tooltip, SystemCommand(binding.tooltip, f"key {app.get_key_display(binding)}", run)
            )
    yield from found.values()
    yield from (SystemCommand(title, "", partial(app.run_action, action)) for title, action in _WITHOUT_A_KEY.items())


def _is_possible(page: Page, binding: Binding) -> bool:
    return binding.action.startswith("app.") and bool(page.app.check_action(binding.action.removeprefix("app."), ()))
