"""The calls of MLflow's tracking API that training code makes. docs/mlflow.md describes them."""
