"""The real command in a real terminal."""

from tests.tui.support import provenloop


def test_a_run(project, settings, new_tmux, tmp_path):
    project.init(settings)
    tmux = new_tmux()
    tmux.start(f"{provenloop(project.root, 'run', '--patches', str(tmp_path / 'patches'))}; echo exit=$?; sleep 60")
    tmux.sees("finished", "100 → 80")
    tmux.press("C-g")
    tmux.sees("Experiments", "cheaper")
    tmux.press("q")
    tmux.sees("exit=0")
