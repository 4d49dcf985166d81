"""Generated worlds in which provenloop and its opponents spend the same night."""

from benchmark.worlds.report import plot, section

__all__ = ["plot", "section"]
