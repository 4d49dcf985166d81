"""From a question to a cited report and to verified claims."""
