"""Improves a metric in a git repository unattended. The public API is `provenloop.core.api`."""
