"""Whether lockstep is valid for a command, what it gains, and the floor under what can be proven."""

import math
import posixpath
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from statistics import fmean, median

from msgspec.structs import replace

from provenloop.core.base.errors import UsageError
from provenloop.core.base.text import duration, listed
from provenloop.core.git.repository import Git
from provenloop.core.measure import activity
from provenloop.core.measure.commands import Commands
from provenloop.core.measure.executor import CommandFailedError, fresh_seed
from provenloop.core.measure.tree import Tree, level_bytecode
from provenloop.core.model.records import Pairing, Run
from provenloop.core.model.settings import WALL_TIME, Settings
from provenloop.core.verdict import student

LEAST_FLOOR = 0.005
LEAST_CPU_SECONDS, MOST_WAITING, MOST_THREADS, MEMORY_MARGIN = 0.03, 0.15, 1.6, 2.5
# Below this gain in precision, ordinary pairs are as good, and have no traps.
WORTH_IT = 1.5
LOW_NOISE = 0.02
SLOW_SECONDS, VERY_SLOW_SECONDS = 5, 60
_PADDING = {
    ".py": "\n\ndef _unused_{n}(x):\n{lines}    return x\n",
    ".js .mjs .cjs": "\nfunction unused{n}(x) {{\n{lines}    return x;\n}}\n",
    ".c .cc .cpp .cxx": "int unused_{file}_{n}(int x);\nint unused_{file}_{n}(int x) {{\n{lines}    return x;\n}}\n",
    ".go": "\nvar Unused{file}x{n} = func(x int) int {{\n{lines}    return x\n}}\n",
    ".rs": "\n#[used]\nstatic UNUSED_{n}: fn(u32) -> u32 = |mut x| {{\n{lines}    x\n}};\n",
}


class _Invalid(Exception):
    """Says why lockstep would mislead here."""


def may_be_tried(settings: Settings) -> bool:
    return (
        settings.pairing != "serial"
        and settings.measures_speed
        and settings.measure == "trees"
        and activity.is_available()
    )


def is_worth_it(in_lockstep: float, otherwise: float) -> bool:
    """By a pair's noise. A few quiet runs do not show that the machine stays quiet, so low noise is reason enough."""
    low = LOW_NOISE if otherwise > LEAST_FLOOR else LOW_NOISE / 2
    return in_lockstep * WORTH_IT < otherwise or (otherwise > 0 and in_lockstep < low)


class PairingCheck:
    """Runs changes that do nothing against the baseline, in lockstep."""

    def __init__(
        self, git: Git, commands: Commands, trees: tuple[Tree, Tree], commit: str, sources: Sequence[str]
    ) -> None:
        self._git, self._commands, self._trees, self._commit, self._sources = git, commands, trees, commit, sources
        self._settings = commands.settings
        self._runs: list[Run] = []

    def choose(self, alone: Sequence[Run], deviation: float, shared: Sequence[str], *, warmup: bool) -> Pairing:
        """`deviation` is that of one run alone, as a fraction. `shared` are paths that both trees write."""
        forced = self._settings.pairing == "lockstep"
        if self._settings.pairing == "serial" or not (self._settings.measures_speed or forced):
            return Pairing()
        try:
            self._check_alone(alone, shared)
            pairing = self._measure(alone, warmup)
        except _Invalid as why:
            if forced:
                raise UsageError(
                    f"Lockstep cannot be used, since {why}.", fix="Use --pairing auto or serial."
                ) from None
            return Pairing(reason=f"one after the other; lockstep is not valid, since {why}")
        ours, theirs = _root_mean_square(pairing.noise), math.sqrt(2) * deviation
        figures = (
            f"a pair's noise is {ours:.1%} in lockstep and {theirs:.1%} otherwise; the floor is {pairing.floor:.1%}"
        )
        if forced or is_worth_it(ours, theirs):
            return replace(pairing, lockstep=True, reason=f"lockstep; {figures}")
        return replace(pairing, reason=f"one after the other; {figures}")

    def _check_alone(self, alone: Sequence[Run], shared: Sequence[str]) -> None:
        import psutil

        if not activity.is_available():
            raise _Invalid("it needs Linux's CPU affinity and /proc")
        if not may_be_tried(self._settings):
            raise _Invalid("it needs two worktrees, and a metric that is a time or a rate")
        used = [
            {r for run in alone if run.tree == tree.name for r in self._commands.exits[run.log].resources}
            for tree in self._trees
        ]
        if clashes := sorted({*shared, *(used[0] & used[1])}):
            raise _Invalid(f"both sides would use {listed(clashes, 2)}")
        if (seconds := median(run.cpu_seconds for run in alone)) < LEAST_CPU_SECONDS:
            raise _Invalid(f"a run computes for only {duration(seconds)}")
        self._check_waiting(alone, "the command waits for {:.0%} of its time")
        if (threads := median(run.threads for run in alone)) > MOST_THREADS:
            raise _Invalid(f"the command keeps {threads:.1f} threads busy")
        if MEMORY_MARGIN * max(run.peak_memory for run in alone) > psutil.virtual_memory().available:
            raise _Invalid("two runs at once would not fit in memory")
        if min(run.value or 0 for run in alone) <= 0:
            raise _Invalid("the metric is not above 0")

    def _check_waiting(self, runs: Sequence[Run], words: str) -> None:
        if (share := median(run.waiting / (run.waiting + run.cpu_seconds) for run in runs)) > MOST_WAITING:
            raise _Invalid(words.format(share))

    def _measure(self, alone: Sequence[Run], warmup: bool) -> Pairing:
        seconds = median(run.cpu_seconds for run in alone)
        count = 4 if seconds < SLOW_SECONDS else 2 if seconds < VERY_SLOW_SECONDS else 1
        ratios: dict[str, list[float]] = {}
        for variant in islice(self._variants(), count):
            try:
                ratios[variant] = [*ratios.get(variant, ()), *(self._pair(variant, n, warmup) for n in range(2))]
            except CommandFailedError:  # The padding does not suit this project's compiler.
                ratios[self._commit] = [
                    *ratios.get(self._commit, ()),
                    *(self._pair(self._commit, n, warmup) for n in range(2)),
                ]
        usual = median(run.seconds for run in alone)
        # Fixed work would take twice as long. A program's start does, even if the rest runs for a set time.
        is_bounded = all(0.85 < run.seconds / usual < 1.35 for run in self._runs)
        if is_bounded and self._settings.metric == WALL_TIME:
            raise _Invalid("the command runs for a set time")
        floor, noise = LEAST_FLOOR, list[float]()
        for variant, found in ratios.items():
            offset = self._offset(variant, found, warmup) if seconds < SLOW_SECONDS else 0.0
            floor, noise = max(floor, abs(offset)), [*noise, *(ratio - offset for ratio in found)]
        # Each pair's ratio is taken from the baseline's side, which changes trees; a tree's offset alternates.
        by_tree = [ratio * (-1) ** n for found in ratios.values() for n, ratio in enumerate(found)]
        floor = max(floor, abs(fmean(by_tree)) if _is_clear(by_tree) else 0.0)
        others = {name: value for name, value in alone[-1].metrics.items() if name != self._settings.metric}
        timed = (
            n
            for n, value in others.items()
            if any(abs(r.metrics.get(n, value) - value) > abs(value) / 5 for r in self._runs)
            and len({r.metrics.get(n) for r in self._runs[-2:]}) > 1
        )
        return Pairing(
            floor=round(floor, 4),
            noise=tuple(round(each, 5) for each in noise),
            timed=tuple(timed),
            time_bounded=is_bounded,
        )

    def _offset(self, variant: str, ratios: list[float], warmup: bool) -> float:
        """One that looks off is measured further, and counts only if it is clear."""
        while len(ratios) < 8 and min(abs(each) for each in ratios) > LEAST_FLOOR and len({r > 0 for r in ratios}) == 1:
            if len(ratios) > 2 and _is_clear(ratios):
                return fmean(ratios)
            ratios += [self._pair(variant, n, warmup) for n in range(2)]
        return fmean(ratios) if len(ratios) > 2 and _is_clear(ratios) else 0.0

    def _pair(self, variant: str, number: int, warmup: bool) -> float:
        commands, sides = (
            self._commands,
            list(zip(self._trees[:: (-1) ** number], (self._commit, variant), strict=True)),
        )
        for tree, commit in sides:
            commands.prepare(tree, commit)
            if warmup and not tree.warm:
                if failure := commands.measure(tree, commit, "warmup", fresh_seed(), "warming up").failure:
                    raise CommandFailedError(failure, commit, None)
                commands.prepare(tree, commit)
        level_bytecode(self._trees)
        label = f"a change that does nothing, pair {len(self._runs) // 2 + 1}"
        runs = commands.measure_in_lockstep(sides, "control", fresh_seed(), label)
        if runs[0].failure and runs[0].commit != self._commit:
            raise CommandFailedError(runs[0].failure, variant, None)
        if runs[0].failure or not all(run.value and run.value > 0 for run in runs):
            raise _Invalid(f"when two run at once, {runs[0].failure or 'the metric is 0'}")
        if any(commands.exits[run.log].left_core for run in runs):
            raise _Invalid("the command chooses its own cores")
        self._check_waiting(
            [max(runs, key=lambda run: run.waiting)], "when two run at once, one waits for {:.0%} of its time"
        )
        self._runs += runs
        return math.log((runs[1].value or 1) / (runs[0].value or 1))

    def _variants(self) -> Iterator[str]:
        """The baseline with an unused function in a few source files, which shifts the code that follows it."""
        forms = {suffix: form for suffixes, form in _PADDING.items() for suffix in suffixes.split()}
        files = [path for path in self._sources if posixpath.splitext(path)[1] in forms][:3]
        for number, size in enumerate(cycle((1, 4, 11, 7))):
            with self._git.scratch_index(self._commit) as index:
                for position, path in enumerate(files):
                    mode, blob = index("ls-files", "--stage", "--", path).split()[:2]
                    lines = "".join(f"    x = (x ^ {n + 3}) + (x >> {n % 7 + 1});\n" for n in range(size))
                    form, code = forms[posixpath.splitext(path)[1]], index.raw("cat-file", "blob", blob)
                    padding = form.format(n=number, file=position, lines=lines).encode()
                    padded = index(
                        "hash-object", "-w", "--stdin", stdin=code + padding if form[0] == "\n" else padding + code
                    )
                    index("update-index", "--cacheinfo", mode, padded, path)
                tree = index("write-tree")
            yield self._git.commit(tree, self._commit, "Change nothing that runs\n") if files else self._commit


def _is_clear(values: Sequence[float]) -> bool:
    mean, freedom = fmean(values), len(values) - 1
    return abs(mean) > student.critical(0.99, freedom) * _root_mean_square([v - mean for v in values]) / math.sqrt(
        freedom
    )


def _root_mean_square(values: Sequence[float]) -> float:
    return math.sqrt(fmean(value**2 for value in values))
