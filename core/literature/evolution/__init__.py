"""The search strategy, the fixed judge, and the step that improves the one by the other."""
