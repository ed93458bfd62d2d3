import mlflow
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

mlflow.sklearn.autolog(log_models=False)
inputs, labels = load_iris(return_X_y=True)
with mlflow.start_run() as run:
    model = LogisticRegression(max_iter=500).fit(inputs, labels)
    logged = mlflow.sklearn.log_model(
        model,
        name="iris",
        registered_model_name="flowers",
        pip_requirements=["scikit-learn"],  # to infer them takes many seconds
        serialization_format="cloudpickle",
    )
mlflow.sklearn.autolog(disable=True)
for address in (logged.model_uri, f"runs:/{run.info.run_id}/iris"):
    assert (mlflow.sklearn.load_model(address).predict(inputs) == model.predict(inputs)).all()
