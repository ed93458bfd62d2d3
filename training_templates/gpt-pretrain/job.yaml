name: gpt-pretrain
description: Downloads, unpacks and tokenizes a corpus, then pre-trains a GPT on several nodes.
environment: pytorch
pip: [tokenizers==0.23.3, transformers==5.27.1, zstandard==0.26.0]
bootstrap: bash bootstrap.sh
command: torchrun train.py
nodes: 2
resources: {cpus: 1}
mounts:
  - {workspace: gpt-pretrain, path: /workspace, create: true}
stages:
  download:
    command: python download.py
    panels: [{title: Bytes of each file, keys: [download/bytes]}]
  extract:
    command: python extract.py
    panels: [{title: Documents of each part, keys: [extract/documents]}]
  tokenize:
    command: python encode.py
    panels: [{title: Tokens of each shard, keys: [tokenize/tokens]}]
  train:
    command: torchrun train.py
    framework: pytorch
    max_restarts: 2
    time_limit: 1h
    stop_grace: 4m # the first half is for the checkpoint
parameters:
  source:
    default: python-library
    help: A web address or a mounted folder that holds the files. python-library packs Python's own library.
  train_files:
    default: "train/{00..03}.jsonl.zst"
    help: Files of JSON lines (plain, .gz or .zst) under the source, with commas between. {00..03} is a range.
  validation_files: {default: val.jsonl.zst, help: "The held-out files, written in the same way"}
  text_field: {default: text, help: The key of each row that holds its text}
  files_per_part: {default: 2, min: 1, max: 10000, help: Downloaded files that are joined into one shard}
  tokenizer:
    default: bytes
    help: A model on the Hugging Face Hub, the path of a tokenizer.json, or bytes for one token a byte
  end_of_text: {default: "<|endoftext|>", help: The tokenizer's token that is put after each document}
  size:
    default: tiny
    choices: [tiny, 124m, 355m, 774m, 1.6b]
    help: The model. All but tiny have the shapes of GPT-2's four sizes.
  sequence_length: {default: 64, min: 8, max: 8192, help: Tokens that the model sees at once}
  global_batch:
    default: 32
    min: 1
    max: 65536
    multiple_of: [micro_batch, processes]
    help: Sequences in each step, over all processes. Gradients are accumulated to reach it.
  micro_batch: {default: 8, min: 1, max: 4096, help: Sequences in one pass of one process}
  steps: {default: 300, min: 1, max: 100000000, help: Updates of the model}
  learning_rate: {default: 4e-3, min: 1e-7, max: 1, help: Peak step size. It falls to a tenth along a cosine.}
  warmup_steps: {default: 30, min: 0, max: 1000000, help: Steps over which the learning rate rises}
  weight_decay: {default: 0.1, min: 0, max: 1, help: AdamW's decay of the matrices}
  evaluate_every: {default: 50, min: 1, max: 100000000, help: "Steps between evaluations, each with a checkpoint"}
  validation_sequences: {default: 256, min: 1, max: 1000000, help: Held-out sequences in each evaluation}
  keep_best: {default: 2, min: 1, max: 100, help: "Checkpoints kept for their validation loss, beside the last"}
  save_ahead: {default: 15, min: 1, max: 86400, help: Seconds before the time limit at which it saves}
  experiment: {default: default, help: A launch goes on from the checkpoints of the same name and parameters}
  seed: {default: 0, min: 0, max: 4294967295, help: Fixes the first weights and the order of the sequences}
env:
  OMP_NUM_THREADS: 1 # matches cpus
  RAYON_NUM_THREADS: 1 # the tokenizer's
  HF_HUB_DISABLE_TELEMETRY: 1
presets:
  quick:
    help: A tiny GPT learns from Python's own library, on two nodes of one core.
  full:
    help: GPT-2's 124M model on 10 billion tokens of the Pile, on two nodes of four GPUs.
    workspace_size: 400Gi
    parameters:
      source: https://huggingface.co/datasets/monology/pile-uncopyrighted/resolve/main
      tokenizer: openai-community/gpt2
      size: 124m
      sequence_length: 1024
      global_batch: 512
      micro_batch: 8
      steps: 20000
      learning_rate: 6e-4
      warmup_steps: 700
      evaluate_every: 500
      validation_sequences: 4096
      keep_best: 3
      save_ahead: 600
    resources: {cpus: 2, memory: 8Gi}
    env: {OMP_NUM_THREADS: 4, RAYON_NUM_THREADS: 16}
    stages:
      download: {max_restarts: 3}
      tokenize: {resources: {cpus: 16, memory: 32Gi}}
      train: {resources: {gpus: 4, cpus: 16, memory: 64Gi}, time_limit: 24h}
tags: [language, pipeline]
panels:
  - {title: Loss, keys: [train/loss, validation/loss]}
  - {title: Validation loss, kind: value, keys: [validation/loss]}
  - {title: Gradient norm, keys: [train/gradient_norm], log_y: true}
