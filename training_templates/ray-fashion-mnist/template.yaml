title: Fashion-MNIST on Ray Train
summary: Spread a plain PyTorch loop over two nodes with Ray's TorchTrainer, on 60,000 photos of clothes.
tab: train
category: distributed
framework: Ray
hardware: 2 nodes, CPU or GPU
common: [check.py, checkpoints.py, devices.py, distributed.py, download.py, fashion_cnn.py, fashion_mnist.py, folders.py, ray_training.py]
