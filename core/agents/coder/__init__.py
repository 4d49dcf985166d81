"""The built-in coder, for users with only an API key or a local model."""
