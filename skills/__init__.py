"""Agent Skills. Each is installable into other agents, and holds the prompts of the built-in steps."""
