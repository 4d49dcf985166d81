"""Every screen, at both sizes. After a wanted change: pytest tests/tui/test_snapshots.py --snapshot-update"""

import pytest

from provenloop.tui.app import Console
from tests.tui.support import settled

SIZES = pytest.mark.parametrize("size", [(80, 24), (200, 50)], ids=["80x24", "200x50"])
SCREENS = {
    "main": [],
    "overlay": ["ctrl+g"],
    "experiment": ["ctrl+g", "enter"],
    "verify": ["v"],
}


@pytest.fixture
def looks_as_before(snap_compare):
    def compare(session, keys, size):
        async def drive(pilot):
            for key in keys:
                await settled(pilot)
                await pilot.press(key)
            await settled(pilot)

        app = Console(session)
        matches = snap_compare(app, terminal_size=size, run_before=drive)
        assert app._exception is None, "a snapshot of a crashed app would pass"
        return matches

    return compare


@SIZES
@pytest.mark.parametrize("name", SCREENS)
def test_screen(looks_as_before, live, name, size):
    assert looks_as_before(live, SCREENS[name], size)
