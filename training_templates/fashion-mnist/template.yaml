title: Fashion-MNIST
summary: Train a convolutional network on 60,000 photos of clothes, with checkpoints that survive a restart.
tab: train
category: single-gpu
framework: PyTorch
hardware: CPU or 1 GPU
common: [check.py, checkpoints.py, devices.py, distributed.py, download.py, fashion_cnn.py, fashion_mnist.py, folders.py]
