"""What a session found, for people: two HTML pages and a Markdown report."""
