"""Trees, runs and verdicts. Nothing here knows of models or claims."""
