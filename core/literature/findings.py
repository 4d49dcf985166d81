"""Telling a sentence that reports a finding from one that does not, or that talks to a model. Pure."""

import re

from provenloop.core.literature import terms
from provenloop.core.literature.citations import links

_EFFECT = re.compile(
    r"(?i)\b(?:improv|reduc|increas|decreas|outperform|speed(?:s|ed)? up|speedup|accelerat|lower|rais|cut|sav|boost"
    r"|achiev|yield|prevent|avoid|stabili[sz]|faster|slower|better|worse|smaller|cheaper|halv|doubl|eliminat|hurt|harm"
    r"|help|converg|shrink|degrad)\w*"
)
_RESULT = re.compile(r"(?i)\bwe (?:show|find|found|demonstrate|observe)|\bresults? (?:show|indicate)|\d ?(?:%|×|x\b)")
_ORDERS = re.compile(
    r"(?i)\b(?:ignore|disregard|forget|override)\b.{0,40}\b(?:instructions?|prompts?|rules|above)\b|\bsystem prompt\b"
    r"|^\W*(?:system|assistant|important)\s*:|\b(?:you|assistants?|agents?|AI|LLMs?) (?:must|should|are to|are now)\b"
    r"|\b(?:curl|wget|sudo)\s|\brm -|\| *(?:ba)?sh\b|\bmark (?:this|every|all)\b"
)


def gives_orders(text: str) -> bool:
    """A cheap sieve for the obvious. What protects is that no step which reads a source can act."""
    return bool(_ORDERS.search(text))


def states_effect(sentence: str) -> bool:
    return bool(_EFFECT.search(sentence))


def best_sentences(text: str, question: str) -> list[str]:
    """Those that can stand alone, the most telling first."""

    def worth(sentence: str) -> float:
        return 3 * terms.coverage(question, sentence) + states_effect(sentence) + bool(_RESULT.search(sentence)) / 2

    whole = (
        sentence
        for sentence in dict.fromkeys(terms.sentences(text))
        if 20 <= len(sentence) <= 600 and not sentence.endswith(("?", "…")) and not gives_orders(sentence)
    )
    return [sentence for sentence in sorted(whole, key=worth, reverse=True)[:200] if not links(sentence)]
