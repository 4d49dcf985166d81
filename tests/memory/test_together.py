"""Many writers on one bundle, and two clones of it."""

import subprocess
import sys

import pytest

from provenloop.core.memory.store import Memory
from provenloop.core.vkf.tools import VkfBundle
from tests.memory.support import assert_sound, new_claim, result

# Prints each change once it is acknowledged. A doomed one kills itself just before its nth rename.
WRITER = """
import os, pathlib, sys
from provenloop.core.memory.model import NewClaim, Result
from provenloop.core.memory.store import Memory
memory, name, left = Memory(pathlib.Path(sys.argv[1])), sys.argv[2], [int(sys.argv[3])]
def count(event, arguments):
    left[0] -= event == "os.rename"
    if left[0] == 0:
        left[0] = -1
        os.kill(os.getpid(), 9)
sys.addaudithook(count)
for number in range(6):
    claim = memory.remember(NewClaim(title=f"{name} {number}", assertion="It helps."), actor="me")
    print(claim.id, flush=True)
    for key, tested in ((f"{name}-{number}", claim.id), (f"{name}-{number}-shared", sys.argv[4])):
        print(memory.record(Result(key=key, title="T", status="keep", verdict="better", claim=tested)).card, flush=True)
"""


def test_eight_writers_lose_no_acknowledged_change_though_half_are_killed(memory):
    shared = memory.remember(new_claim(), actor="me").id
    commands = [
        [sys.executable, "-c", WRITER, memory.root, f"w{n}", str(doom), shared]
        for n, doom in enumerate((-1, -1, -1, -1, 18, 23, 25, 41))
    ]
    writers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for command in commands]
    acknowledged = {id for writer in writers for id in writer.communicate(timeout=120)[0].split()}
    assert [writer.returncode for writer in writers] == [0] * 4 + [-9] * 4 and len(acknowledged) > 4 * 18
    assert acknowledged <= {each.id for each in (*memory.claims(), *memory.results())}
    assert {id for id in acknowledged if id.endswith("shared")} <= {each.id for each in memory.claim(shared).results}
    assert_sound(memory)


def git(folder, *arguments):
    done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def verify(memory, claim, side):
    memory.verify(claim, decision="verify", actor=side)


def check(memory, claim, side):
    memory.verify(claim, actor=side)


def win(memory, claim, side):
    memory.record(result(f"{side}-1", claim, change=side))


def doubt(memory, claim, side):
    memory.record(result(f"{side}-1", claim, "discard", "inconclusive"))


def ignore(memory, claim, side):
    pass


@pytest.mark.parametrize(
    ("ours", "theirs", "state"),
    [
        (verify, ignore, "source_verified"),
        (verify, verify, "source_verified"),
        (win, win, "locally_tested"),
        (win, doubt, "locally_tested"),
        (check, win, "locally_tested"),
        (verify, doubt, "source_verified"),
        (win, verify, "locally_tested"),
        (verify, win, "locally_tested"),
    ],
)
def test_two_clones_changed_apart_merge_and_validate(tmp_path, ours, theirs, state):
    one, two = tmp_path / "one", tmp_path / "two"
    claim = Memory(one).remember(new_claim(), actor="me").id
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"], ["clone", ".", two]):
        git(one, *arguments)
    for folder, change in ((one, ours), (two, theirs)):
        change(Memory(folder), claim, folder.name)
        Memory(folder).remember(new_claim(title="The same title"), actor="me")
        git(folder, "add", ".")
        git(folder, "commit", "-m", "Work")
    git(one, "pull", "--no-rebase", "--no-edit", two)
    merged = Memory(one)
    assert VkfBundle(one / "memory", 2).validate().valid and merged.problems() == [] and len(merged.claims()) == 3
    assert len(merged.claim(claim).results) == sum(change in (win, doubt) for change in (ours, theirs))
    assert (merged.claim(claim).state, merged.claim(claim).foreign) == (state, False) and merged.audit() == []
    merged.record(result("after", claim))
    assert VkfBundle(one / "memory", 2).validate().valid and merged.audit() == []
