title: PyTorch DDP starter
summary: Train one small network on two nodes with torchrun, on generated data. A first check of a new cluster.
tab: train
category: distributed
framework: PyTorch
hardware: 2 nodes, CPU or GPU
common: [check.py, checkpoints.py, devices.py, distributed.py, folders.py]
