"""Fitting into the user's machine: skills and MCP entries for coding agents, and a check of the set-up."""
