"""The Verifiable Knowledge Format 0.2.0: its rules and its tools, for any bundle."""
