"""Gives the verdict its runs: paired, in random order, warmed up, undisturbed, and with crashes put down to
the right commit."""

import random
import time
from collections.abc import Sequence
from typing import Protocol

from provenloop.core.journal.values import COUNTED, Purpose, Run, Segment
from provenloop.core.lab.bench import Bench, CommandFailedError, fresh_seed
from provenloop.core.lab.tree import Tree
from provenloop.core.lab.verdict.values import Effect, Pair

ATTEMPTS = 3
# Sides change trees before these pairs, so that a keep, at three pairs or more, has won in both.
SWAP_BEFORE = (2, 6, 14)
DISTURBING_SHARE, DISTURBING_SECONDS = 0.2, 0.03
SUSPENSION_SECONDS = 5.0


class Overseer(Protocol):
    def gate(self) -> None:
        """Called before each screen or pair; blocks while the session is paused."""

    def record(self, run: Run) -> None: ...

    def note(self, warning: str) -> None: ...

    def neighbour_cpu(self) -> float:
        """CPU seconds used so far by whatever must not share the machine with a timing."""

    def await_quiet(self) -> None: ...


class BestFailedError(Exception):
    """The reference commit keeps failing, so nothing can be learnt about a candidate."""

    def __init__(self, failure: CommandFailedError) -> None:
        super().__init__(failure.reason)
        self.log = failure.log


class LimitBreachedError(Exception):
    pass


class PairedSampler:
    def __init__(
        self,
        bench: Bench,
        overseer: Overseer,
        segment: Segment,
        best: str,
        candidate: str,
        *,
        anchor: str = "",
        purpose: Purpose = "pair",
    ) -> None:
        self.runs: list[Run] = []
        """The counted ones."""
        self._bench = bench
        self._overseer = overseer
        self._segment = segment
        self._purpose = purpose
        self._best, self._candidate, self._anchor = best, candidate, anchor
        self._reference_tree, self.candidate_tree = bench.sides(best, candidate)
        self._screen_seed = fresh_seed()
        self._pairs = 0
        self._evidence = ""

    def candidate(self) -> float:
        seed = fresh_seed() if self.runs else self._screen_seed
        return self._measure([self._candidate], "screen", seed, "screening")[self._candidate]

    def best(self) -> float:
        return self._measure([self._best], "reference", self._screen_seed, "running the best commit")[self._best]

    def pair(self) -> Pair:
        return self._pair(self._best)

    def anchor_pair(self) -> Pair:
        return self._pair(self._anchor)

    def report(self, pairs: int, bayes_factor: float, effect: Effect) -> None:
        self._evidence = f"; so far {self._bench.settings.describe(effect)}"

    def holdout_pair(self, metric: str) -> Pair:
        self._overseer.gate()
        seed, values = fresh_seed(), {}
        for commit in random.sample([self._best, self._candidate], 2):
            try:
                printed = self._bench.holdout(self._tree_for(commit), commit, seed, metric)
                if metric not in printed:
                    raise CommandFailedError(f"the holdout printed no value for '{metric}'", commit, None)
            except CommandFailedError as failure:
                raise (failure if commit == self._candidate else BestFailedError(failure)) from None
            values[commit] = printed[metric]
        return values[self._best], values[self._candidate]

    def _pair(self, reference: str) -> Pair:
        if self._pairs in SWAP_BEFORE and self._bench.settings.noise == "timing":
            self._reference_tree, self.candidate_tree = self.candidate_tree, self._reference_tree
        self._pairs += 1
        order = random.sample([reference, self._candidate], 2)
        values = self._measure(order, self._purpose, fresh_seed(), f"pair {self._pairs}{self._evidence}")
        return values[reference], values[self._candidate]

    def _measure(self, commits: Sequence[str], purpose: Purpose, seed: int, label: str) -> dict[str, float]:
        failures = disturbances = 0
        while True:
            self._overseer.gate()
            try:
                runs = self._run_together(commits, purpose, seed, label)
            except CommandFailedError as failure:
                failures += 1
                if failures < ATTEMPTS and not self._tree_for(failure.commit).exists:
                    continue  # Someone cleared the cache folder. Only a commit that keeps losing its tree is to blame.
                # A full disk or a flaky test would fail the best commit too, and is not the candidate's fault.
                shared = self._failure_of_best(seed) if failure.commit == self._candidate else failure
                if shared is None:
                    raise
                if failures == ATTEMPTS:
                    raise BestFailedError(shared) from None
                continue
            if runs:
                self._check_pinned(runs)
                return {run.commit: run.value for run in runs if run.value is not None}
            if (disturbances := disturbances + 1) > 1:
                self._overseer.await_quiet()

    def _run_together(self, commits: Sequence[str], purpose: Purpose, seed: int, label: str) -> list[Run]:
        """These runs count together or not at all: none are returned if one was disturbed."""
        for commit in commits:
            self._get_ready(commit, seed)
        runs: list[Run] = []
        for commit in commits:
            load, asleep = self._overseer.neighbour_cpu(), _seconds_asleep()
            run = self._run(commit, purpose, seed, label)
            load = self._overseer.neighbour_cpu() - load
            runs.append(run)
            slept = _seconds_asleep() - asleep > SUSPENSION_SECONDS
            if slept:
                self._overseer.note("The machine was suspended during a run, which is repeated.")
            if run.failure or slept or load > max(DISTURBING_SHARE * run.seconds, DISTURBING_SECONDS):
                for spoilt in runs:
                    self._record(spoilt if spoilt.failure else spoilt.as_("spoilt"))
                _raise_if_failed(run)
                return []
        for run in runs:
            self._record(run)
        return runs

    def _get_ready(self, commit: str, seed: int) -> None:
        tree = self._tree_for(commit)
        self._bench.prepare(tree, commit)
        if self._segment.baseline.warmup and not tree.warm:
            self._record(run := self._run(commit, "warmup", seed, "warming up"))
            _raise_if_failed(run)
            self._bench.prepare(tree, commit)

    def _failure_of_best(self, seed: int) -> CommandFailedError | None:
        try:
            self._bench.prepare(self._reference_tree, self._best)
            self._record(run := self._run(self._best, "control", seed, "checking that the best commit still runs"))
            _raise_if_failed(run)
        except CommandFailedError as failure:
            return failure
        return None

    def _check_pinned(self, runs: Sequence[Run]) -> None:
        """One run settles an `==` limit, so no proof is spent on a candidate that breaks it."""
        pinned = [limit for limit in self._bench.settings.limits if limit.comparison == "=="]
        for run in runs:
            for limit in pinned if run.commit == self._candidate and self._purpose == "pair" else ():
                if breach := limit.breach(run.metrics, self._segment.baseline.metrics):
                    raise LimitBreachedError(breach)

    def _run(self, commit: str, purpose: Purpose, seed: int, label: str) -> Run:
        timeout = self._bench.settings.timeout or self._segment.baseline.timeout
        return self._bench.measure(self._tree_for(commit), purpose, seed, timeout, label)

    def _record(self, run: Run) -> None:
        self._overseer.record(run)
        if run.purpose in (*COUNTED, self._purpose):
            self.runs.append(run)

    def _tree_for(self, commit: str) -> Tree:
        return self.candidate_tree if commit == self._candidate else self._reference_tree


def _seconds_asleep() -> float:
    """Give or take a constant: the monotonic clock stands still while the machine is suspended."""
    return time.time() - time.monotonic()


def _raise_if_failed(run: Run) -> None:
    if run.failure:
        raise CommandFailedError(run.failure, run.commit, run.log)
