name: ray-fsdp
description: A convolutional network, sharded by FSDP2, learns generated pictures that Ray Data streams to it.
environment: pytorch
pip: ["ray[data,train]==2.61.0", pandas==3.1.2, pyarrow==27.0.0]
framework: ray
# Ray rounds these up to 2 and 1 CPUs: one for each worker, and one for Ray Data.
# The first role is Ray's head. Under the name head, the first checkpoint would not wait for its shard.
roles:
  main: {resources: {cpus: 1.5}}
  worker: {resources: {cpus: 0.5}}
bootstrap: bash bootstrap.sh
command: python train.py
parameters:
  epochs: {default: 3, min: 1, max: 1000, help: Passes over the training pictures}
  pictures: {default: 8000, min: 1024, max: 100000000, help: Training pictures to generate}
  picture_size: {default: 32, min: 16, max: 256, help: "Their height and width, in pixels"}
  learning_rate: {default: 3e-3, min: 1e-6, max: 1, help: Peak step size of the one-cycle schedule}
  batch_size: {default: 32, min: 1, max: 4096, help: Pictures in each step of each worker}
  channels: {default: 16, min: 4, max: 512, help: Width of the first block; each later one doubles it}
  blocks: {default: 3, min: 1, max: 6, help: Blocks of two convolutions. FSDP shards each on its own.}
  seed: {default: 0, min: 0, max: 4294967295, help: Fixes the first weights}
presets:
  quick: {help: "A small network on 8,000 generated pictures, on two nodes that share two cores."}
  full:
    help: 75 million weights on 500,000 generated pictures, on two nodes with a GPU each.
    parameters: {pictures: 500000, picture_size: 128, channels: 128, blocks: 5, batch_size: 64, learning_rate: 3e-4}
    roles:
      main: {resources: {gpus: 1, cpus: 8, memory: 32Gi}}
      worker: {resources: {gpus: 1, cpus: 8, memory: 32Gi}}
    stop_grace: 2m # the first half is for the checkpoint
env:
  OMP_NUM_THREADS: 1 # a core for each worker
  RAY_DATA_DISABLE_PROGRESS_BARS: 1
max_restarts: 2
tags: [vision, ray]
panels:
  - {title: Loss, keys: [train/loss, test/loss], log_y: true}
  - {title: Test accuracy, kind: value, keys: [test/accuracy]}
