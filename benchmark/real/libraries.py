"""The public libraries. Each has a workload of ours that prints its fastest round, and fails on a wrong answer."""

import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmark.real.releases import from_npm, from_pypi

PYTHON = shlex.quote(sys.executable)


@dataclass(frozen=True)
class Library:
    name: str
    old: str
    new: str
    fetch: Callable[[str, str, Path], Path]
    entry: str
    """The file that is loaded first. The code lies beside and below it."""
    command: str
    workload: str
    slowdown: str
    """Appended to the entry, it does the main work twice in one call out of EVERY."""


_TWICE = """
import itertools as _itertools
{load}

def _sometimes_twice(*arguments, once={function}, calls=_itertools.count(), **named):
    if next(calls) % EVERY == 0:
        once(*arguments, **named)
    return once(*arguments, **named)

{function} = _sometimes_twice
"""

PACKAGING = Library(
    "packaging",
    "25.0",
    "26.0",
    from_pypi,
    entry="src/packaging/__init__.py",
    command=f"PYTHONPATH=src {PYTHON} -S bench.py",
    workload="""\
import random, timeit
from packaging.version import Version

pick = random.Random(0)
tails = ["", "", "", "a1", "rc2", ".post1", ".dev3", "+local.7"]
releases = [tuple(pick.randrange(30) for _ in range(3)) for _ in range(1000)]
texts = [".".join(map(str, release)) + pick.choice(tails) for release in releases]
print(f"METRIC ms={min(timeit.repeat(lambda: sorted(map(Version, texts)), number=1, repeat=30)) * 1000:.4f}")
assert [version.release for version in sorted(map(Version, texts))] == sorted(releases)
""",
    slowdown=_TWICE.format(load="from .version import Version", function="Version.__init__"),
)

SQLPARSE = Library(
    "sqlparse",
    "0.5.0",
    "0.6.0",
    from_pypi,
    entry="sqlparse/__init__.py",
    command=f"{PYTHON} -S bench.py",
    workload="""\
import timeit
import sqlparse

query = "select a.id, count(b.x) as n from t{0} a join u b on a.id = b.id where a.k in (1, 2, {0}) group by a.id;"
texts = [query.format(number) for number in range(4)]
print(f"METRIC ms={min(timeit.repeat(lambda: list(map(sqlparse.parse, texts)), number=1, repeat=30)) * 1000:.4f}")
parsed = [sqlparse.parse(text)[0] for text in texts]
assert list(map(str, parsed)) == texts
assert all(any(isinstance(token, sqlparse.sql.Where) for token in each.tokens) for each in parsed)
""",
    slowdown=_TWICE.format(load="", function="parse"),
)

SEMVER = Library(
    "semver",
    "7.6.3",
    "7.8.6",
    from_npm,
    entry="index.js",
    command="node --single-threaded bench.js",
    workload="""\
const assert = require('assert')
const semver = require('./index')

let state = 1
const pick = (size) => (state = (state * 48271) % 2147483647) % size
const texts = Array.from({ length: 1000 }, () => `${pick(30)}.${pick(30)}.${pick(30)}`)
let ordered, fitting, fastest = Infinity
for (let round = 0; round < 30; round++) {
  const started = performance.now()
  ordered = texts.map((text) => semver.parse(text)).sort((a, b) => a.compare(b))
  fitting = ordered.filter((version) => semver.satisfies(version, '^7.3.0 || ~12.4'))
  fastest = Math.min(fastest, performance.now() - started)
}
console.log(`METRIC ms=${fastest}`)
const keys = ordered.map((v) => v.major * 1e4 + v.minor * 100 + v.patch)
assert(keys.every((key, at) => !at || keys[at - 1] <= key))
const fits = (v) => (v.major === 7 && v.minor > 2) || (v.major === 12 && v.minor === 4)
assert.equal(fitting.length, ordered.filter(fits).length)
""",
    slowdown="""
let calls = 0
module.exports.parse = (text) => (calls++ % EVERY || parse(text), parse(text))
""",
)

LIBRARIES = {library.name: library for library in (PACKAGING, SQLPARSE, SEMVER)}
