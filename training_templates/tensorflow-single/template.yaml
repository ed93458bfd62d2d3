title: Keras regression
summary: Predict a number from a table with TensorFlow, on real data or your own CSV file, and beat the mean.
tab: train
category: general
framework: TensorFlow
hardware: CPU or 1 GPU
common: [check.py, folders.py, keras_tracking.py, regression.py, tables.py]
