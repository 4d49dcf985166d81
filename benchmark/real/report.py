"""The comparison as tables and as a plot. Gains are in percent of the baseline."""

from pathlib import Path
from statistics import fmean

from benchmark.figures import shown
from benchmark.real.projects import NO_OP
from benchmark.reporting import Results, folded, sheet, table


def section(results: Results) -> str:
    rows = [
        (
            f"{name} ({len(project['candidates'])})",
            rule,
            f"{_true(sessions):.1f}%",
            f"{fmean(session['claimed'] for session in sessions):.1f}%",
            *_keeps(project, sessions),
            f"{fmean(session['runs'] for session in sessions):.0f}",
        )
        for name, project in results["projects"].items()
        for rule, sessions in project["sessions"].items()
    ]
    head = ("Project (candidates)", "Rule", "True gain", "Claimed", "Real gains kept", "Other keeps", "Runs")
    truths = [
        (name, candidate, shown(gain, "+.1f") if gain else "fails")
        for name, project in results["projects"].items()
        for candidate, gain in project["candidates"].items()
        if not candidate.startswith(NO_OP)
    ]
    alone = folded("The truth about each candidate", table(("Project", "Candidate", "Gain alone, %"), truths))
    return f"{table(head, rows)}\n\n{alone}"


def plot(results: Results, path: Path) -> None:
    projects = results["projects"]
    with sheet(path, 7, 3.2) as axes:
        for place, rule in enumerate(next(iter(projects.values()))["sessions"]):
            by_project = [project["sessions"][rule] for project in projects.values()]
            columns = [column + (place - 1.5) * 0.2 for column in range(len(projects))]
            axes.bar(columns, [_true(sessions) for sessions in by_project], 0.18, label=rule)
            for column, sessions in zip(columns, by_project, strict=True):
                axes.plot([column] * len(sessions), [session["claimed"] for session in sessions], "k_")
        axes.set_xticks(range(len(projects)), list(projects))
        axes.set_ylabel("True gain, %; dashes: each session's claim")
        axes.legend(frameon=False)


def _true(sessions: list[Results]) -> float:
    return fmean(session["true"][0] for session in sessions)


def _keeps(project: Results, sessions: list[Results]) -> tuple[str, int]:
    """A real gain is one whose interval, alone on the baseline, lies above zero."""
    real = {name for name, gain in project["candidates"].items() if gain and gain[0] > gain[1]}
    kept = [name in real for session in sessions for name in session["kept"]]
    return f"{sum(kept)} of {len(real) * len(sessions)}", len(kept) - sum(kept)
