"""Workspaces: where their files are, who reaches them and how they move. See docs/workspaces.md."""
