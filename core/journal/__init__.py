"""The record of experiments: events, their file, the state folded from them, and the inbox."""
