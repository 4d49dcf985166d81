"""Which claim to try next."""
