"""My Jobs: making, importing, editing and comparing jobs."""
