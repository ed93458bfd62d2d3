name: resnet-fsdp
description: ResNet-18 learns to classify small pictures, on several nodes with FSDP.
environment: pytorch
pip: [scikit-learn==1.9.1]
framework: pytorch
nodes: 2
bootstrap: bash bootstrap.sh
command: torchrun train.py
resources: {cpus: 1}
parameters:
  dataset: {default: digits, choices: [digits, fashion-mnist, cifar10], help: The pictures to learn from}
  epochs: {default: 8, min: 1, max: 1000, help: Passes over the training pictures}
  width: {default: 8, min: 4, max: 512, help: Channels of the first blocks. The standard ResNet-18 has 64.}
  batch_size:
    default: 64
    min: 8
    max: 8192
    multiple_of: [processes]
    help: Pictures in each step, over all processes
  learning_rate: {default: 0.1, min: 1e-6, max: 10, help: SGD's peak step size in the one-cycle schedule}
  weight_decay: {default: 5e-4, min: 0, max: 0.1, help: Pulls the weights towards zero}
  augment: {default: true, help: "Shift the training pictures at random, and mirror all but digits"}
  validation_share: {default: 0.1, min: 0.01, max: 0.5, help: Share of the training set that is held out}
  checkpoint_every: {default: 1, min: 1, max: 1000, help: Epochs between checkpoints}
  seed: {default: 0, min: 0, max: 4294967295, help: "Fixes the first weights, the order and the augmentation"}
  data_dir: {default: "", help: "A mounted folder with the dataset, or CIFAR-10's archive. Empty downloads it."}
  data_url: {default: "", help: The address of a folder on a mirror. Empty means the dataset's public home.}
env:
  OMP_NUM_THREADS: 1 # matches cpus
max_restarts: 2
# To get checkpoints and logs in S3 too, name a connection and a log destination of the project:
# output_to: {s3: s3://BUCKET/runs, connection: NAME}
# log_destinations: [NAME]
tags: [vision]
presets:
  quick: {help: "A narrow ResNet-18 on handwritten digits, on two nodes with a core each."}
  full:
    help: ResNet-18 on CIFAR-10, on two nodes with a GPU each.
    parameters: {dataset: cifar10, epochs: 100, width: 64, batch_size: 256, learning_rate: 0.2, checkpoint_every: 5}
    resources: {gpus: 1, cpus: 4, memory: 16Gi}
    env: {OMP_NUM_THREADS: 4}
panels:
  - {title: Loss, keys: [train/loss, validation/loss], log_y: true}
  - {title: Validation accuracy, keys: [validation/accuracy]}
  - {title: Test accuracy, kind: value, keys: [test/accuracy]}
