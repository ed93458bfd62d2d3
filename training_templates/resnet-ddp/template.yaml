title: ResNet-18 with DDP
summary: Train ResNet-18 on CIFAR-10 with a copy of the model on each GPU, augmentation and a validation split.
tab: train
category: distributed
framework: PyTorch
hardware: 2 nodes, CPU or GPU
common:
  - check.py
  - checkpoints.py
  - cifar10.py
  - devices.py
  - distributed.py
  - download.py
  - fashion_mnist.py
  - folders.py
  - pictures.py
  - resnet.py
  - resnet_training.py
