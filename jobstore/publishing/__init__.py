"""Listing users' jobs in the Job Store."""
