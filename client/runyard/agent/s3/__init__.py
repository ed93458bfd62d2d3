"""A member's own bucket. The server signs each request, so its keys never come here."""
