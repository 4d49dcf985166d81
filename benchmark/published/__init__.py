"""The table that pi-autoresearch-vkf publishes, as a check on the harness, with provenloop beside it."""

from benchmark.published.table import section

__all__ = ["section"]
