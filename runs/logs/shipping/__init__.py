"""Copying logs to a project's destinations, in the background and at least once."""
