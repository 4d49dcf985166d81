"""The console with a real engine in its process."""

import shutil
import threading

import pytest

from provenloop.core import api
from provenloop.tui.app import Console
from tests.tui import recorded
from tests.tui.support import screen_text, sees, settled, until


@pytest.mark.slow
async def test_the_first_run_goes_from_suggestion_to_proof_to_a_keep(project, tmp_path):
    async with Console(project).run_test(size=(100, 30)) as pilot:
        await sees(pilot, "bash bench.sh", "prints METRIC cost", "Lower cost")
        await pilot.press("tab", "tab", "x", "enter")
        await sees(pilot, "not proven", "Next:")
        await pilot.press("escape", "escape", "backspace", "enter")
        await sees(pilot, "✓ proven", "cost 100, lower is better")
        await pilot.press("enter")
        await sees(pilot, "Session log", "r run")
        await pilot.press("r", "tab", "tab", *"/no", "enter")
        await sees(pilot, "✗", "/no")
        pilot.app.focused.value = str(tmp_path / "patches")
        await pilot.press("enter")
        await sees(pilot, "finished", "100 → 80")
    assert pilot.app.failure is None
    assert [row.status for row in project.log()] == ["keep"]


async def test_it_proves_then_runs_and_obeys_pause_steer_and_stop(project, settings, tmp_path):
    (tmp_path / "agent.sh").write_text(f"cat > {tmp_path}/brief; echo $$ > cost.txt; sleep 0.2")
    app = Console(project, plan=api.Plan(agent_command=f"sh {tmp_path}/agent.sh"), to_prove=settings)
    async with app.run_test() as pilot:
        await sees(pilot, "Session log", "p pause")
        await pilot.press("p")
        await sees(pilot, "‖ paused", "p resume")
        assert app.attention.title.startswith("[!] Paused")
        await pilot.press("s", *"go/low", "enter", "p")
        await until(pilot, lambda: (tmp_path / "brief").exists() and "go/low" in (tmp_path / "brief").read_text())
        await pilot.press("q")
        await sees(pilot, "leave it running")
        await pilot.press("s")
        await until(pilot, lambda: app.return_code == 0)
    assert project.status().state == "stopped"


@pytest.mark.parametrize("step", ["check_plan", "_memory"], ids=["before the lock", "with the lock"])
async def test_a_pause_reaches_a_loop_that_is_still_starting(project, settings, tmp_path, monkeypatch, step):
    project.init(settings)
    arrived, may_go_on, usual = threading.Event(), threading.Event(), getattr(project, step)

    def slowly(*arguments):
        arrived.set()
        may_go_on.wait(10)
        return usual(*arguments)

    async with Console(project).run_test() as pilot:
        await settled(pilot)
        monkeypatch.setattr(project, step, slowly)
        pilot.app.controls.run(api.Plan(patches=str(tmp_path / "patches")))
        await until(pilot, arrived.is_set)
        pilot.app.action_pause()
        may_go_on.set()
        await sees(pilot, "‖ paused", "p resume")
        assert project.log() == []


async def test_a_keep_is_reproduced_and_reverted_from_its_screen(project, settings, tmp_path):
    project.init(settings)
    project.run(api.Plan(patches=str(tmp_path / "patches")))
    async with Console(project).run_test() as pilot:
        await settled(pilot)
        await pilot.press("ctrl+g", "enter")
        await sees(pilot, "#1 cheaper", "+80")
        await pilot.press("A")
        await sees(pilot, "✓ Reproduced")
        await pilot.press("R", "escape")
        assert project.status().kept == 1
        await pilot.press("R", "y")
        await sees(pilot, "↺ reverted", "100  the baseline")
    assert project.log()[0].undone == "reverted"


async def test_a_revert_follows_a_reproduction_that_is_under_way(project, settings, tmp_path):
    project.init(settings)
    project.run(api.Plan(patches=str(tmp_path / "patches")))
    (tmp_path / "hold").touch()
    async with Console(project).run_test() as pilot:
        await settled(pilot)
        await pilot.press("ctrl+g", "enter")
        await sees(pilot, "#1 cheaper")
        await pilot.press("A", "R", "y")
        await sees(pilot, "Reverting #1")
        (tmp_path / "hold").unlink()
        await sees(pilot, "✓ Reproduced", "↺ reverted")


async def test_an_engine_that_fails_says_what_to_do(project, settings, tmp_path):
    project.init(settings)
    shutil.rmtree(tmp_path / "patches")
    async with Console(project, plan=api.Plan(patches=str(tmp_path / "patches"))).run_test() as pilot:
        await sees(pilot, "Error", "Next:")
    assert "patches" in pilot.app.failure.cause


async def test_an_unexpected_error_in_a_worker_shows_no_key(live, monkeypatch, tmp_path):
    def fail(_):
        raise RuntimeError("refused sk-0123456789abcdef")

    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789abcdef")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(live, "show", fail)
    async with Console(live).run_test() as pilot:
        await settled(pilot)
        await pilot.press("ctrl+g", "enter")
        await sees(pilot, "RuntimeError", "$OPENAI_API_KEY", "Next:")
        assert "sk-0123" not in screen_text(pilot.app)
    [report] = tmp_path.glob("provenloop-crash-*")
    assert "refused $OPENAI_API_KEY" in report.read_text()


async def test_a_dead_engine_never_looks_alive(abandoned):
    async with Console(abandoned).run_test() as pilot:
        await sees(pilot, "engine died", "No engine is running")
        assert "pair 4" not in screen_text(pilot.app)
        assert recorded.SETTINGS.goal in pilot.app.attention.title
