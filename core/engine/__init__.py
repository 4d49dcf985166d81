"""The parts of a running engine, which `core.loop` puts together."""
