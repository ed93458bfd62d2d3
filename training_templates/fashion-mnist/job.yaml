name: fashion-mnist
description: A convolutional network sorts 60,000 photos of clothes into ten kinds.
environment: pytorch
bootstrap: bash bootstrap.sh
command: python train.py
resources: {cpus: 1} # add gpus: 1 to train on a GPU
parameters:
  epochs: {default: 5, min: 1, max: 1000, help: Passes over the training images}
  learning_rate: {default: 5e-3, min: 1e-6, max: 1, help: Peak step size of the one-cycle schedule}
  batch_size: {default: 128, min: 8, max: 4096, help: Images in each step}
  channels: {default: 16, min: 4, max: 256, help: Width of the first convolution; each later one doubles it}
  seed: {default: 0, min: 0, max: 4294967295, help: Fixes the first weights and the order of the images}
  data_dir:
    default: /usr/share/datasets/fashion-mnist
    help: A folder with the four gzipped IDX files. Those that it lacks are downloaded.
  data_url:
    default: https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/
    help: Where to download them from
env:
  OMP_NUM_THREADS: 1 # matches cpus
max_restarts: 2
tags: [vision]
panels:
  - {title: Loss, keys: [train/loss, test/loss], log_y: true}
  - {title: Test accuracy, kind: value, keys: [test/accuracy]}
