"""What is kept of runs that Runyard tracks but did not launch, and of MLflow's calls."""
