"""Telling a sentence that reports a finding from one that does not, or that talks to a model. Pure."""

import re

from provenloop.core.literature import terms
from provenloop.core.literature.citations import links

_SHORT_TEXT = 3000
_EFFECT = re.compile(
    r"(?i)\b(?:(?:improv|reduc|increas|decreas|accelerat|rais|sav|achiev|stabili[sz]|halv|doubl|eliminat|degrad)"
    r"(?:e|es|ed|ing|ement|tion)|(?:outperform|boost|yield|prevent|avoid|hurt|harm|help|shrink|cut)(?:s|ed|ing)?"
    r"|lower(?:s|ed|ing)|speed(?:s|ing)? ?up|sped up|faster|slower|better|worse|cheaper|fewer"
    r"|(?:a|\d ?%) (?:lower|higher|smaller|larger|less|more)|(?:lower|higher|smaller|less|more) \w* ?than)\b"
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


def findings(text: str, subject: str) -> list[str]:
    """Sentences that state an effect. In more than an abstract or a note, only results and those on the subject."""
    return [
        sentence
        for sentence in best_sentences(text, subject)
        if _EFFECT.search(sentence)
        and (len(text) < _SHORT_TEXT or _RESULT.search(sentence) or terms.coverage(subject, sentence))
    ]


def best_sentences(text: str, question: str) -> list[str]:
    """Those that can stand alone, the most telling first."""

    def worth(sentence: str) -> float:
        cues = bool(_EFFECT.search(sentence)) + bool(_RESULT.search(sentence)) / 2
        return 3 * terms.coverage(question, sentence) + cues

    whole = (
        sentence
        for sentence in dict.fromkeys(terms.sentences(text))
        if 20 <= len(sentence) <= 600 and not sentence.endswith(("?", "…")) and not gives_orders(sentence)
    )
    return [sentence for sentence in sorted(whole, key=worth, reverse=True)[:200] if not links(sentence)]
