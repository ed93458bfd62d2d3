title: Distributed TensorFlow
summary: Train with a chief, workers and parameter servers, or mirrored on every node, from one script.
tab: train
category: distributed
framework: TensorFlow
hardware: 2 to 4 nodes, CPU or GPU
common: [check.py, folders.py, keras_tracking.py, regression.py, tables.py]
