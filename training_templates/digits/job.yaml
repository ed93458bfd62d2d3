name: digits
description: A small neural network learns to read handwritten digits.
environment: scikit-learn
bootstrap: bash bootstrap.sh
command: python train.py
resources: {cpus: 1}
parameters:
  epochs: {default: 50, min: 1, max: 10000, help: Passes over freshly distorted copies of the training images}
  learning_rate: {default: 1e-3, min: 1e-6, max: 1, help: Adam's step size}
  hidden_units: {default: 256, min: 4, max: 2048, help: Width of each of the two hidden layers}
  noise: {default: 0.15, min: 0, max: 1, help: "Noise added to each pixel in training, where ink is 1"}
  seed: {default: 0, min: 0, max: 4294967295, help: "Fixes the first weights, the distortions and their order"}
env:
  OMP_NUM_THREADS: 1 # matches cpus
presets:
  quick:
    help: Two layers of 256 units, on one core.
  full:
    help: Two layers of 512 units, on four cores. It needs no GPU either.
    parameters: {hidden_units: 512}
    resources: {cpus: 4}
    env: {OMP_NUM_THREADS: 4}
max_restarts: 2
tags: [vision]
panels:
  - {title: Loss, keys: [train/loss, test/loss], log_y: true}
  - {title: Test accuracy, kind: value, keys: [test/accuracy]}
