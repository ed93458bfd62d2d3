title: MPI allreduce
summary: Average gradients across nodes with mpi4py, and check that every rank ends with the same weights.
tab: train
category: distributed
framework: MPI
hardware: 2 nodes, CPU or GPU
common: [check.py, devices.py, download.py, fashion_mnist.py, folders.py]
