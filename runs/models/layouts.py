"""How a job's panels are arranged."""
