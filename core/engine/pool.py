"""Which idea comes next: patch files in order, then claims by rank, then the backlog."""

from collections import defaultdict
from collections.abc import Sequence

from provenloop.core.agents.drafter import Idea
from provenloop.core.agents.patches import Patch, PatchFolder
from provenloop.core.ideas.scoring import RankedIdea, choose, rank
from provenloop.core.journal.state import Experiment, State
from provenloop.core.journal.values import Draft
from provenloop.core.memory.model import Claim
from provenloop.core.memory.store import Memory

ATTEMPTS_A_CLAIM = 2


class Pool:
    def __init__(self, memory: Memory | None, folder: PatchFolder | None) -> None:
        self._memory = memory
        self._folder = folder

    def next_idea(self, state: State, *, has_agent: bool) -> Idea | None:
        waiting = _waiting(state)
        if patch := self._next_patch(state, waiting):
            return Idea(patch=patch)
        if self._memory and (claim := self._next_claim(self._memory, state, has_agent)):
            return idea_of(claim, self._memory)
        if not has_agent:
            return None
        taken = {draft.idea for draft in waiting}
        return Idea(note=next((note for note in state.backlog if note not in taken), None))

    def _next_patch(self, state: State, waiting: Sequence[Draft]) -> Patch | None:
        taken = {(draft.patch, draft.patch_digest) for draft in waiting}
        for patch in self._folder.patches() if self._folder else ():
            if (
                patch.name not in state.settled_patches.get(patch.digest, ())
                and (patch.name, patch.digest) not in taken
            ):
                return patch
        return None

    def _next_claim(self, memory: Memory, state: State, has_agent: bool) -> Claim | None:
        claims = memory.claims()
        ranked = [idea for idea in untried(claims, state) if has_agent or idea.claim.has_patch] if claims else []
        if not ranked:
            return None
        drafts = [d for d in (*(experiment.draft for experiment in state.decided), *_waiting(state)) if d.claim]
        chosen = choose(ranked, candidates_tried=sum(not d.trusted for d in drafts), claims_tried=len(drafts))
        return chosen.claim if chosen else None


def idea_of(claim: Claim, memory: Memory) -> Idea:
    content = memory.patch(claim.id) if claim.has_patch else None
    return Idea(claim=claim, patch=None if content is None else Patch.parse(claim.id, content))


def untried(claims: Sequence[Claim], state: State) -> list[RankedIdea]:
    """The claims that this session may still try, best first."""
    attempts: dict[str, list[Experiment]] = defaultdict(list)
    same_metric = {s.number for s in state.segments if s.settings.metric == state.segment.settings.metric}
    for experiment in state.decided:
        if experiment.draft.claim and experiment.segment in same_metric:
            attempts[experiment.draft.claim].append(experiment)
    taken = {draft.claim for draft in _waiting(state)}
    return rank(claims, eligible=lambda claim: claim.id not in taken and _may_try(attempts[claim.id], state.best))


def _may_try(attempts: Sequence[Experiment], best: str) -> bool:
    """A result is tied to its base: what failed may work once something else has been kept."""
    if not attempts:
        return True
    draft, decision = attempts[-1].draft, attempts[-1].decision
    assert decision
    if len(attempts) >= ATTEMPTS_A_CLAIM or draft.base == best or decision.status == "keep":
        return False
    if decision.status == "discard":
        return decision.verdict is not None
    # The same patch would fail in the same way, but an agent may do better a second time.
    return draft.patch is None


def _waiting(state: State) -> list[Draft]:
    return [*(experiment.draft for experiment in state.open.values()), *state.queue]
