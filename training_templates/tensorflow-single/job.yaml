name: tensorflow-single
description: A Keras network learns to predict a number from a row of a table.
environment: scikit-learn
pip: [tensorflow-cpu==2.22.0, keras==3.16.0]
bootstrap: bash bootstrap.sh
command: python train.py
resources: {cpus: 1}
parameters:
  dataset:
    default: diabetes
    choices: [diabetes, california-housing]
    help: The 442 patients that come with scikit-learn, or 20,640 districts, which are downloaded
  csv: {default: "", help: "Your own table in place of the dataset: a file in a mount, such as /data/houses.csv"}
  target: {default: "", help: The column of your table to predict. By default the last.}
  ignore: {default: "", help: "Columns of your table to leave out, such as ids and text, with commas between"}
  epochs: {default: 100, min: 1, max: 100000, help: Passes over the training rows}
  batch_size: {default: 32, min: 1, max: 65536, help: Rows in each step}
  learning_rate: {default: 3e-4, min: 1e-6, max: 1, help: "Adam's first step size, which falls to 0 along a cosine"}
  hidden_units: {default: 64, min: 2, max: 4096, help: Width of each hidden layer}
  hidden_layers: {default: 2, min: 1, max: 16, help: Number of hidden layers}
  checkpoint_every: {default: 10, min: 1, max: 100000, help: Epochs between checkpoints}
  seed: {default: 0, min: 0, max: 4294967295, help: Fixes the first weights and the order of the rows}
env:
  TF_NUM_INTRAOP_THREADS: 1 # matches cpus
  NO_GCE_CHECK: "true" # or TensorFlow may ask Google's metadata service where it runs
presets:
  quick:
    help: A small network on the diabetes data, on one core.
  full:
    help: A deeper network on California's house prices, on a GPU.
    parameters: {dataset: california-housing, batch_size: 256, learning_rate: 1e-3, hidden_units: 512, hidden_layers: 4}
    pip: ["tensorflow[and-cuda]==2.22.0", keras==3.16.0]
    resources: {gpus: 1, cpus: 4, memory: 8Gi}
    env: {TF_NUM_INTRAOP_THREADS: 4}
max_restarts: 2
tags: [tabular]
panels:
  - {title: Error by epoch, keys: [train/rmse, validation/rmse, validation/baseline_rmse]}
  - {title: Test error against predicting the mean, kind: bar, keys: [test/rmse, test/baseline_rmse]}
