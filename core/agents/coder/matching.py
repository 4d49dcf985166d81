"""Replacing a passage that a model has quoted, perhaps with the wrong whitespace."""

from rapidfuzz import fuzz

SHOWN_LINES = 30


class MistakeError(Exception):
    """Something that the model did wrong, in words that help it to do better."""


def replace_once(text: str, old: str, new: str) -> str:
    """Blank lines and spacing may differ, as long as just one passage fits; `new` then takes that one's indentation."""
    if not old.strip():
        raise MistakeError("The file exists, so `old` must quote the lines to replace.")
    first = text.find(old)
    if first >= 0 and text.find(old, first + 1) >= 0:
        raise MistakeError("`old` occurs more than once. Quote more of the lines around it.")
    # A quotation that lacks part of its indentation also occurs, but lines added after it would be out of step.
    before = text[text.rfind("\n", 0, max(first, 0)) + 1 : max(first, 0)]
    lacks_indent = before.isspace() and "\n" not in old.rstrip("\n") and _starts_level(new, old)
    lines = text.split("\n")
    filled = [number for number, line in enumerate(lines) if line.strip()]
    quoted = [line for line in old.split("\n") if line.strip()]
    have, want = [_bare(lines[number]) for number in filled], [_bare(line) for line in quoted]
    starts = [i for i, line in enumerate(have) if line == want[0] and have[i : i + len(want)] == want]
    if first >= 0 and not (lacks_indent and len(starts) == 1):
        return text.replace(old, new)
    if len(starts) > 1:
        raise MistakeError("`old` differs in whitespace from several passages. Quote more lines, exactly.")
    if starts:
        matched = filled[starts[0] : starts[0] + len(want)]
        pairs = {(_indent(said), _indent(lines[number])) for said, number in zip(quoted, matched, strict=True)}
        if len(indents := dict(pairs)) == len(pairs):
            written = [_reindented(line, indents) for line in new.strip("\n").split("\n")] if new.strip() else []
            return "\n".join([*lines[: matched[0]], *written, *lines[matched[-1] + 1 :]])
    raise MistakeError("`old` is not in the file." + _closest(lines, quoted))


def _starts_level(new: str, old: str) -> bool:
    """Whether `new` has further lines, and some line of them is no deeper than the quotation."""
    return any(len(_indent(line)) <= len(_indent(old)) for line in new.split("\n")[1:] if line.strip())


def _bare(line: str) -> str:
    return "".join(line.split())


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _reindented(line: str, indents: dict[str, str]) -> str:
    if not line.strip():
        return ""
    if fitting := [said for said in indents if line.startswith(said)]:
        said = max(fitting, key=len)
        return indents[said] + line[len(said) :]
    shallowest = min(indents, key=len)
    outdent = len(shallowest) - len(_indent(line))
    return indents[shallowest][: max(0, len(indents[shallowest]) - outdent)] + line.lstrip(" \t")


def _closest(lines: list[str], quoted: list[str]) -> str:
    size = min(len(quoted), SHOWN_LINES)
    wanted = "\n".join(quoted[:size])[:2000]
    passages = ("\n".join(lines[start : start + size])[:2000] for start in range(len(lines)))
    closest = max(passages, key=lambda passage: fuzz.ratio(passage, wanted))
    return f" The closest lines are:\n{closest}" if closest.strip() else ""
