"""The results as Markdown tables, and as a plot."""

from pathlib import Path
from typing import Any

from benchmark.figures import shown
from benchmark.reporting import Results, folded, sheet, table
from benchmark.worlds.suite import OURS

_TRAITS = {"priors": "{} priors", "one_in": "1 in {} helps", "noise": "noise: {}", "draft_cost": "draft of {:g} runs"}
_MEASURES = ("True gain", "Junk among keeps", "Claimed − true", "Experiments")


def section(results: Results) -> str:
    overall = results["overall"]
    totals = [
        [name, *_measures(each), f"{shown(overall['times'][name])}" if name != OURS else ""]
        for name, each in overall["strategies"].items()
    ]
    ablation = [[part, *_measures(each), shown(each["change"], "+.2f")] for part, each in results["ablation"].items()]
    return "\n\n".join(
        [
            table([f"{overall['worlds']} worlds", *_MEASURES, f"{OURS}'s gain ÷ theirs"], totals),
            _gains(results["margins"], "True gain, by one trait"),
            folded("By cell", _gains(results["cells"], "True gain") + "\n\n" + _honesty(results["cells"])),
            table([f"{OURS} without, in {results['ablated_worlds']} worlds", *_MEASURES, "Change in gain"], ablation),
        ]
    )


def plot(results: Results, path: Path) -> None:
    cells = [results["overall"], *results["margins"]]
    with sheet(path, 7, 5.5) as axes:
        for place, (name, marker) in enumerate(zip(cells[0]["strategies"], "osD^v", strict=True)):
            gains, margins = zip(*(cell["strategies"][name]["gain"] for cell in cells), strict=True)
            rows = [row + (place - 2) * 0.14 for row in range(len(cells))]
            axes.errorbar(gains, rows, xerr=margins, fmt=marker, markersize=6 if name == OURS else 3.5, label=name)
        axes.set_yticks(range(len(cells)), [_name(cell) or "all worlds" for cell in cells])
        axes.set_yticks([row + 0.5 for row in range(len(cells))], minor=True)
        axes.tick_params(axis="y", which="both", length=0)
        axes.grid(axis="y", which="minor", color="0.9")
        axes.invert_yaxis()
        axes.set_xlabel("True gain in a night, in helpful ideas of mean size (95% interval)")
        axes.legend(loc="lower right")


def _measures(summary: dict[str, Any]) -> list[str]:
    forms = {"gain": ".2f", "junk": ".0%", "overclaimed": "+.2f", "experiments": ".1f"}
    return [shown(summary[name], form) for name, form in forms.items()]


def _gains(cells: list[dict[str, Any]], title: str) -> str:
    rows = [[_name(c), *(shown(each["gain"]) for each in c["strategies"].values()), *_standing(c)] for c in cells]
    return table([title, *cells[0]["strategies"], "Lead on the best opponent", "Place"], rows)


def _standing(cell: dict[str, Any]) -> tuple[str, str]:
    lead, margin = cell["lead"]
    place = "first" if lead > 0 else f"behind {cell['rival']}"
    if abs(lead) <= margin:
        return shown(cell["lead"], "+.2f"), f"{place}, within noise"
    return shown(cell["lead"], "+.2f"), place if lead > 0 else f"**{place}**"


def _honesty(cells: list[dict[str, Any]]) -> str:
    rows = [
        [_name(cell)]
        + [
            shown(cell["strategies"][name][measure], form)
            for measure, form in (("junk_keeps", ".1f"), ("overclaimed", "+.2f"))
            for name in (OURS, cell["rival"])
        ]
        for cell in cells
    ]
    measures = [f"{measure}: {who}" for measure in ("Junk keeps", "Claimed − true") for who in (OURS, "best opponent")]
    return table(["By cell, in a night", *measures], rows)


def _name(cell: dict[str, Any]) -> str:
    return ", ".join(_TRAITS[trait].format(value) for trait, value in cell["traits"].items())
