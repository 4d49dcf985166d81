"""The places that can be searched."""
