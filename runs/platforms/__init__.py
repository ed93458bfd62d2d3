"""The variables and paths that a job would get on the platform that it was written for."""
