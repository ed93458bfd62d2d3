name: ray-fashion-mnist
description: Ray Train's TorchTrainer teaches a convolutional network 60,000 photos of clothes, on two nodes.
environment: pytorch
pip: ["ray[data,train]==2.61.0", pandas==3.1.2, pyarrow==27.0.0]
framework: ray
nodes: 2
bootstrap: bash bootstrap.sh
command: python train.py
resources: {cpus: 1} # add gpus: N to get N workers on each node
parameters:
  epochs: {default: 2, min: 1, max: 1000, help: Passes over the training images}
  learning_rate: {default: 5e-3, min: 1e-6, max: 1, help: Peak step size of the one-cycle schedule}
  batch_size: {default: 128, min: 8, max: 4096, help: Images in each step of each worker}
  channels: {default: 16, min: 4, max: 256, help: Width of the first convolution; each later one doubles it}
  seed: {default: 0, min: 0, max: 4294967295, help: Fixes the first weights and the order of the images}
  data_dir:
    default: /usr/share/datasets/fashion-mnist
    help: A folder with the four IDX files, such as a mounted dataset. Those that it lacks are downloaded.
  data_url:
    default: https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/
    help: Where to download them from
presets:
  quick: {help: "Two epochs of a narrow network, on two nodes with a core each."}
  full:
    help: Twenty epochs of a wider network, on two nodes with a GPU each.
    parameters: {epochs: 20, channels: 64}
    resources: {gpus: 1, cpus: 4, memory: 16Gi}
env:
  OMP_NUM_THREADS: 1 # a core for each worker
max_restarts: 2
tags: [vision, ray]
panels:
  - {title: Loss, keys: [train/loss, test/loss], log_y: true}
  - {title: Test accuracy, kind: value, keys: [test/accuracy]}
