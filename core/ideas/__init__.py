"""Which claim to try next, and new ones to try."""
