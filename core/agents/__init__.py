"""Drafters: whatever turns an idea into a commit."""
