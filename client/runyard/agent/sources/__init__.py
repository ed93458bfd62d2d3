"""Numbers that a script gives away unasked: in event files, in its log, and by what it uses."""
