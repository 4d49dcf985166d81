"""One candidate from guards to decision."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from provenloop.core.journal.values import Decision, Segment
from provenloop.core.lab.bench import Bench, CommandFailedError, fresh_seed, typical_metrics
from provenloop.core.lab.guards import Change, implausible_jump
from provenloop.core.lab.sampler import LimitBreachedError, Overseer, PairedSampler
from provenloop.core.lab.scope import Scope
from provenloop.core.lab.verdict.rule import judge, shows_harm
from provenloop.core.lab.verdict.values import Effect, Reading, Trial
from provenloop.core.text import one_line


class SkippedError(Exception):
    """Raised by a watcher to give up the running experiment."""


@dataclass(frozen=True)
class Case:
    experiment: int
    segment: Segment
    candidate: str
    best: str
    proven: str
    history: Sequence[Reading]
    tried_trees: Mapping[str, int]
    earlier_gains: Sequence[Effect]
    test_harm: bool
    off_limits: Sequence[str] = ()
    """Protected on top of the settings."""

    @property
    def scope(self) -> Scope:
        settings = self.segment.settings
        return Scope(replace(settings, protect=(*settings.protect, *self.off_limits)), self.segment.scripts)


def examine(bench: Bench, overseer: Overseer, case: Case) -> Decision:
    """Raises `BestFailedError` if the best commit itself cannot be measured."""
    tree, change = bench.git.tree_of(case.candidate), Change.between(bench.git, case.best, case.candidate)
    if refusal := _refusal(case, tree, change):
        return Decision(status="rejected", reason=refusal, tree=tree, change=change.fingerprint)

    sampler = PairedSampler(bench, overseer, case.segment, case.best, case.candidate, anchor=case.proven)
    try:
        decision = _judge(bench, sampler, case, change)
        if decision.status == "keep":
            decision = _vet(bench, sampler, case, decision)
    except CommandFailedError as failure:
        decision = Decision(status="crash", reason=failure.reason, log=failure.log, repairable=True)
    except LimitBreachedError as breach:
        decision = Decision(status="checks_failed", reason=str(breach), repairable=True)
    except SkippedError:
        decision = Decision(status="discard", reason="skipped by the operator")

    metrics = _candidate_metrics(sampler, case)
    return replace(
        decision,
        value=metrics.get(bench.settings.metric),
        metrics=metrics,
        runs=len(sampler.runs),
        flags=(*change.flags(bench.settings.metric), *decision.flags),
        tree=tree,
        change=change.fingerprint,
        files=tuple(one_line(file.path) for file in change.files[:5]),
    )


def _refusal(case: Case, tree: str, change: Change) -> str | None:
    if not change.files:
        return "it is empty: it changes nothing in the best commit"
    if tree in case.tried_trees:
        return f"it repeats experiment {case.tried_trees[tree]} on the same best commit"
    return change.refusal(case.scope)


def _judge(bench: Bench, sampler: PairedSampler, case: Case, change: Change) -> Decision:
    added, removed = change.code_lines(bench.git, case.best, case.candidate)
    trial = Trial(case.experiment, case.best, added, removed, case.test_harm, anchored=case.proven != case.best)
    judgement = judge(sampler, bench.settings.rule, trial, case.history)
    return Decision(
        status="keep" if judgement.keep else "discard",
        reason=f"{bench.settings.describe(judgement.effect)}; {judgement.reason}",
        verdict=judgement.verdict,
        effect=judgement.effect,
        bayes_factor=judgement.bayes_factor,
    )


def _vet(bench: Bench, sampler: PairedSampler, case: Case, keep: Decision) -> Decision:
    """Everything that a gain must also pass. It runs only now, since most candidates never get here."""
    assert keep.effect
    settings, baseline, metrics = bench.settings, case.segment.baseline, _candidate_metrics(sampler, case)
    jump = implausible_jump(keep.effect, case.earlier_gains)
    keep = replace(keep, flags=(jump,) if jump else ())
    # A script that prints 0 on failure would otherwise become a best that nothing can beat.
    if jump and metrics[settings.metric] == 0 and settings.measures_speed and settings.direction == "lower":
        return replace(keep, status="discard", verdict="inconclusive", reason="a time of 0 is no measurement")
    try:
        if tampered := _tampered(bench, sampler, case):
            return replace(keep, status="checks_failed", reason=f"while it ran, it altered the protected {tampered}")
        for limit in settings.limits:
            if breach := limit.breach(metrics, baseline.metrics):
                return replace(keep, status="checks_failed", reason=breach, repairable=True)
        if settings.checks:
            bench.check(sampler.candidate_tree, case.candidate)
        if metric := baseline.holdout_metric:
            if not shows_harm(lambda: sampler.holdout_pair(metric), settings.rule).keep:
                return replace(keep, status="checks_failed", reason="the holdout got worse, and vetoes it")
        elif settings.holdout:
            bench.holdout(sampler.candidate_tree, case.candidate, fresh_seed(), settings.metric)
    except CommandFailedError as failure:
        # Only the holdout leaves no log.
        return replace(
            keep, status="checks_failed", reason=failure.reason, log=failure.log, repairable=bool(failure.log)
        )
    return keep


def _tampered(bench: Bench, sampler: PairedSampler, case: Case) -> str | None:
    """A protected file that the candidate's runs rewrote, and the best commit's did not."""
    bench.prepare(sampler.candidate_tree, case.candidate)
    rewritten, scope = {each for tree in bench.trees for each in tree.rewritten}, case.scope
    own = (
        path for commit, path in sorted(rewritten) if commit == case.candidate and (case.best, path) not in rewritten
    )
    return next((one_line(path) for path in own if scope.protects(path)), None)


def _candidate_metrics(sampler: PairedSampler, case: Case) -> dict[str, float]:
    runs = [run for run in sampler.runs if run.commit == case.candidate]
    # The screening run was picked for being good, so it flatters.
    return typical_metrics([run for run in runs if run.purpose == "pair"] or runs)
