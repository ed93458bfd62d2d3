name: pytorch-ddp
description: Data-parallel training on several nodes, on generated spirals.
environment: pytorch
framework: pytorch
nodes: 2
bootstrap: bash bootstrap.sh
command: torchrun train.py
resources: {cpus: 1} # add gpus: N to get N processes on each node
parameters:
  steps: {default: 3000, min: 1, max: 100000000, help: Updates of the model}
  learning_rate: {default: 3e-3, min: 1e-6, max: 1, help: Peak step size}
  batch_size: {default: 512, min: 1, max: 65536, help: Points in each step of each process}
  arms: {default: 5, min: 2, max: 20, help: Spiral arms to tell apart}
env:
  OMP_NUM_THREADS: 1 # matches cpus
max_restarts: 2
presets:
  quick: {help: Two nodes with a core each. It shows that they reach each other.}
  full:
    help: Two nodes with a GPU each, and larger batches. It shows that NCCL works between them.
    parameters: {steps: 10000, batch_size: 16384}
    resources: {gpus: 1, cpus: 4, memory: 8Gi}
    env: {OMP_NUM_THREADS: 4}
panels:
  - {title: Loss over time, keys: [train/loss], x: elapsed, log_y: true, smoothing: 0.6}
  - {title: Test accuracy, kind: value, keys: [test/accuracy]}
