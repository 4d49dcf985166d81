"""What a drafting agent is told. Every part has a fixed limit, so the brief does not grow with the session."""

from collections.abc import Iterable, Sequence

from provenloop.core.agents.drafter import Idea
from provenloop.core.journal.state import Experiment, State
from provenloop.core.keys import redact
from provenloop.core.lab.scope import Scope
from provenloop.core.lab.verdict import noise
from provenloop.core.lab.verdict.words import number
from provenloop.core.memory.model import Hit
from provenloop.core.text import listed, one_line

KEEPS, DEAD_ENDS, STEERINGS = 15, 25, 5
INSTRUCTIONS_CHARACTERS, OUTPUT_CHARACTERS = 8000, 3000

_TASK = """\
Edit the files in this folder to make one change: the smallest that could show the idea right or wrong. \
You need not commit. The engine measures the change and decides; nothing that you report counts.
Print any other ideas worth trying later, one a line, each after the word IDEA and a colon. \
Let your last line be a short title for the change."""


def write_brief(state: State, idea: Idea, *, instructions: str, recalled: Sequence[Hit], last_output: str) -> str:
    keeps = [e for e in state.decided if e.decision and e.decision.status == "keep"]
    dead_ends = [e for e in state.decided[-KEEPS - 10 * DEAD_ENDS :] if e.decision and e.decision.status != "keep"]
    waiting = [*(experiment.draft for experiment in state.open.values()), *state.queue]
    sections = {
        "Goal": state.segment.settings.goal,
        "Your task": _TASK,
        "The operator's steering, newest last": _bullets(state.steering[-STEERINGS:], 2000),
        "Standing instructions": instructions[:INSTRUCTIONS_CHARACTERS],
        "The idea": _idea(idea),
        "How it is measured": _measurement(state),
        "Kept so far": _bullets(map(_result, keeps[-KEEPS:])),
        "Dead ends; do not repeat them": _bullets(map(_result, dead_ends[-DEAD_ENDS:])),
        "Being tried now; choose something else": _bullets(draft.title for draft in waiting),
        "From memory": _bullets(f"{hit.title} ({hit.state}): {hit.summary}" for hit in recalled),
        "The last run's output": "\n".join(f"    {line}" for line in last_output[-OUTPUT_CHARACTERS:].splitlines()),
    }
    return redact("\n\n".join(f"# {title}\n\n{text}" for title, text in sections.items() if text.strip()) + "\n")


def _idea(idea: Idea) -> str:
    if not (claim := idea.claim):
        return idea.note or "Choose it yourself, from the code and the history below."
    parts = {"Claim": claim.assertion, "Mechanism": claim.mechanism, "Context": claim.context, "Recipe": claim.recipe}
    return f"{claim.title}\n\n" + _bullets((f"{name}: {text}" for name, text in parts.items() if text), 1500)


def _measurement(state: State) -> str:
    settings, baseline = state.segment.settings, state.segment.baseline
    best = noise.level(state.readings, state.best)
    scope = Scope(settings, state.segment.scripts)
    # The holdout's script is protected too, but naming it would show the way to it.
    scripts = [s for s in state.segment.scripts if not scope.allows(s) and s not in settings.holdout]
    lines = [
        f"Command: {settings.command}" + (f" (in {settings.cwd})" if settings.cwd != "." else ""),
        f"Metric: {settings.metric}; {settings.direction} is better",
        f"Baseline {number(baseline.value)}, now {number(baseline.value if best is None else best, settings.unit)}",
        baseline.detectable and f"A gain under about {number(baseline.detectable, settings.unit)} cannot be proven.",
        settings.checks and f"Must pass: {settings.checks}",
        settings.limit and f"Must hold: {', '.join(settings.limit)}",
        settings.scope and f"May change: {listed(settings.scope, 40)}",
        (scripts or settings.protect) and f"Must not change: {listed([*settings.protect, *scripts], 40)}",
    ]
    return _bullets((line for line in lines if isinstance(line, str) and line), 1500)


def _result(experiment: Experiment) -> str:
    assert experiment.decision
    return f"{one_line(experiment.draft.title, 120)}: {experiment.decision.status}, {experiment.decision.reason}"


def _bullets(lines: Iterable[str], limit: int = 280) -> str:
    return "\n".join(f"- {one_line(line, limit)}" for line in lines)
