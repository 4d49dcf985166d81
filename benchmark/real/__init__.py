"""Real code: the same candidates go through provenloop, the one-run rule and labloop, and many runs tell the truth."""

from benchmark.real.report import plot, section

__all__ = ["plot", "section"]
