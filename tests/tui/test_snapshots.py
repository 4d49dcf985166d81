"""Every screen, at both sizes. After a wanted change: pytest tests/tui/test_snapshots.py --snapshot-update"""

import pytest

from provenloop.core import api
from provenloop.tui.app import Console
from provenloop.tui.screens.card import CardScreen
from tests.tui.support import settled, until

SIZES = pytest.mark.parametrize("size", [(80, 24), (200, 50)], ids=["80x24", "200x50"])
SCREENS = {
    "main": [],
    "overlay": ["ctrl+g"],
    "experiment": ["ctrl+g", "enter"],
    "verify": ["v"],
    "override": ["v", "space", "space", "y"],
    "claim": ["4", "enter"],
    "state": ["2", "enter"],
    "ideas": ["i"],
    "search": ["m", *"regex"],
    "lineage": ["t", "j"],
    "contradictions": ["t", "]"],
    "transfers": ["i", "["],
    "help": ["?"],
    "quit": ["q"],
    "light": ["T"],
}


@pytest.fixture
def looks_as_before(snap_compare):
    def compare(session, steps, size, **options):
        async def drive(pilot):
            for step in steps:
                await settled(pilot)
                await (pilot.press(step) if isinstance(step, str) else step(pilot))
            await settled(pilot)

        app = Console(session, **options)
        matches = snap_compare(app, terminal_size=size, run_before=drive)
        assert app._exception is None, "a snapshot of a crashed app would pass"
        return matches

    return compare


@SIZES
@pytest.mark.parametrize("name", SCREENS)
def test_screen(looks_as_before, live, name, size):
    assert looks_as_before(live, SCREENS[name], size)


@SIZES
def test_start(looks_as_before, abandoned, size, monkeypatch):
    monkeypatch.setattr(api, "detect_agents", list)
    assert looks_as_before(abandoned, ["r"], size)


@SIZES
def test_setup(looks_as_before, project, size):
    assert looks_as_before(project, [], size)


@SIZES
def test_proof(looks_as_before, project, settings, size):
    def engine_gone(pilot):
        return until(pilot, lambda: not pilot.app.overview.alive)

    assert looks_as_before(project, [engine_gone], size, to_prove=settings | {"checks": "echo 1 test failed; false"})


@SIZES
def test_papers(looks_as_before, live, size):
    assert looks_as_before(live, ["f"], size)


def test_without_colour(looks_as_before, live, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    assert looks_as_before(live, ["ctrl+g"], (80, 24))


@SIZES
def test_card(looks_as_before, live, size):
    text = "---\ntype: paper\ntitle: Notes\n---\n\nOn parsing."
    card = api.Card(id="paper:notes", type="paper", title="Notes", state="", belief=None, path="notes.md", text=text)
    assert looks_as_before(live, [lambda pilot: pilot.app.push_screen(CardScreen(card))], size)
