name: fashion-mnist
description: A convolutional network sorts 60,000 photos of clothes into ten kinds.
environment: pytorch
bootstrap: bash bootstrap.sh
command: python train.py
resources: {cpus: 1}
parameters:
  epochs: {default: 2, min: 1, max: 1000, help: Passes over the training images}
  learning_rate: {default: 5e-3, min: 1e-6, max: 1, help: Peak step size of the one-cycle schedule}
  batch_size: {default: 128, min: 8, max: 4096, help: Images in each step}
  channels: {default: 16, min: 4, max: 256, help: Width of the first convolution; each later one doubles it}
  seed: {default: 0, min: 0, max: 4294967295, help: Fixes the first weights and the order of the images}
  data_dir:
    default: /usr/share/datasets/fashion-mnist
    help: A folder with the four IDX files, gzipped or not. Those that it lacks are downloaded.
  data_url:
    default: https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/
    help: Where to download them from
env:
  OMP_NUM_THREADS: 1 # matches cpus
max_restarts: 2
tags: [vision]
presets:
  quick: {help: Two epochs of a narrow network on one core.}
  full:
    help: Thirty epochs of a network four times as wide, on one GPU.
    parameters: {epochs: 30, channels: 64}
    resources: {gpus: 1, cpus: 4, memory: 8Gi}
    env: {OMP_NUM_THREADS: 4}
panels:
  - {title: Loss, keys: [train/loss, test/loss], log_y: true}
  - {title: Test accuracy, kind: value, keys: [test/accuracy]}
