"""Commits, which of them make a whole checkpoint, and what a restart gets."""
