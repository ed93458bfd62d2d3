"""The first process of each replica. See docs/agent.md."""
