name: ray-deepspeed-bert
description: Fine-tunes BERT to say whether two sentences match, with DeepSpeed's ZeRO on Ray Train.
environment: pytorch
pip: ["ray[data,train]==2.61.0", pandas==3.1.2, pyarrow==27.0.0, deepspeed==0.20.3, transformers==5.27.1]
framework: ray
nodes: 2
bootstrap: bash bootstrap.sh
command: python train.py
resources: {cpus: 1} # add gpus: N to get N workers on each node
parameters:
  model:
    default: sentence-transformers/all-MiniLM-L6-v2
    help: An encoder's name on the Hugging Face Hub, or the path of a mounted one
  dataset:
    default: docstrings
    choices: [docstrings, mrpc]
    help: Names and docstrings from Python's library, which need no download, or MRPC's paraphrases
  data_dir:
    default: ""
    help: A mounted folder of pairs in MRPC's format, to use instead of that dataset
  data_url:
    default: https://dl.fbaipublicfiles.com/senteval/senteval_data/
    help: Where to download MRPC from
  epochs: {default: 2, min: 1, max: 1000, help: Passes over the training pairs}
  learning_rate: {default: 1e-4, min: 1e-7, max: 0.01, help: "Peak step size, after a warm-up and before a linear decay"}
  batch_size: {default: 24, min: 1, max: 1024, help: Pairs in each step of each worker}
  max_length: {default: 128, min: 8, max: 512, help: Tokens kept of a pair}
  freeze_embeddings: {default: true, help: Leave the word embeddings as they are. They are half of a small model.}
  zero_stage:
    default: z2
    choices: [z0, z1, z2, z2_offload, z3, z3_offload]
    help: Stage 1 shards the optimizer, 2 the gradients too, and 3 the weights too
  seed: {default: 0, min: 0, max: 4294967295, help: "Fixes the new head, the order of the pairs and dropout"}
presets:
  quick: {help: "MiniLM matches Python functions with their docstrings, on two nodes with a core each."}
  full:
    help: BERT base on MRPC under ZeRO 3, on two nodes with a GPU each.
    parameters:
      model: google-bert/bert-base-cased
      dataset: mrpc
      epochs: 3
      learning_rate: 2e-5
      batch_size: 16
      freeze_embeddings: false
      zero_stage: z3
    resources: {gpus: 1, cpus: 4, memory: 16Gi}
    stop_grace: 2m
env:
  OMP_NUM_THREADS: 1 # a core for each worker
  HF_HUB_DISABLE_TELEMETRY: 1
max_restarts: 2
tags: [language, ray]
panels:
  - {title: Loss, keys: [train/loss, test/loss]}
  - {title: Test scores, keys: [test/accuracy, test/f1], y_min: 0, y_max: 1}
  - {title: Test F1, kind: value, keys: [test/f1]}
