title: FSDP on Ray Train and Ray Data
summary: Shard a convolutional network with FSDP2, and stream generated pictures to it through Ray Data.
tab: train
category: distributed
framework: Ray
hardware: 2 nodes, CPU or GPU
common: [check.py, checkpoints.py, devices.py, distributed.py, folders.py, ray_training.py]
