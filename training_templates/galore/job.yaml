name: galore
description: Pre-trains a LLaMA-style model on one device, with GaLore's low-rank optimizer state.
environment: pytorch
pip: [bitsandbytes==0.51.0, tokenizers==0.23.3, transformers==5.27.1, zstandard==0.26.0]
bootstrap: bash bootstrap.sh
command: python train.py
resources: {cpus: 1}
parameters:
  size: {default: tiny, choices: [tiny, 60m, 130m, 350m, 1.3b, 7b], help: "The model, by its number of parameters"}
  optimizer:
    default: galore
    choices: [galore, galore_8bit, adamw, adamw_8bit]
    help: AdamW with or without GaLore's projection. Without it, lower the learning rate to about a quarter.
  per_layer_updates: {default: true, help: "Update each weight during the backward pass, and free its gradient"}
  activation_checkpointing: {default: true, help: Compute each layer again in the backward pass to save memory}
  bfloat16_weights: {default: false, help: "Hold the weights in bfloat16, in half the memory"}
  rank: {default: 32, min: 1, max: 4096, help: Directions of each gradient that GaLore keeps}
  project_every: {default: 50, min: 1, max: 1000000, help: Steps before GaLore chooses those directions anew}
  scale: {default: 0.25, min: 0.001, max: 100, help: The factor of GaLore's updates}
  steps: {default: 300, min: 1, max: 100000000, help: "Updates of the model, each from one batch"}
  batch_size: {default: 16, min: 1, max: 1024, help: Sequences in each step}
  sequence_length: {default: 64, min: 8, max: 8192, help: Tokens that the model sees at once}
  learning_rate: {default: 1e-2, min: 1e-7, max: 1, help: Peak step size. It falls to a tenth along a cosine.}
  warmup_steps: {default: 30, min: 0, max: 1000000, help: Steps over which the learning rate rises}
  evaluate_every: {default: 50, min: 1, max: 100000000, help: "Steps between evaluations, each with a checkpoint"}
  validation_batches: {default: 16, min: 1, max: 10000, help: Held-out batches in each evaluation}
  source:
    default: python-library
    help: A web address or a mounted folder that holds the files. python-library packs Python's own library.
  train_files:
    default: "train/{00..15}.jsonl.zst"
    help: Files of JSON lines (plain, .gz or .zst) under the source, with commas between. {00..15} is a range.
  validation_files: {default: val.jsonl.zst, help: "The held-out files, written in the same way"}
  text_field: {default: text, help: The key of each row that holds its text}
  tokenizer:
    default: bytes
    help: A model on the Hugging Face Hub, the path of a tokenizer.json, or bytes for one token a byte
  end_of_text: {default: "<|endoftext|>", help: The tokenizer's token that is put after each document}
  seed: {default: 0, min: 0, max: 4294967295, help: Fixes the first weights and the order of the sequences}
env:
  OMP_NUM_THREADS: 1 # matches cpus
  RAYON_NUM_THREADS: 1 # the tokenizer's
  HF_HUB_DISABLE_TELEMETRY: 1
max_restarts: 2
presets:
  quick:
    help: A tiny model learns from Python's own library, on one core.
  full:
    help: 7B parameters on C4 at batch 16, with 8-bit GaLore and per-layer updates, on one RTX 4090.
    parameters:
      size: 7b
      optimizer: galore_8bit
      bfloat16_weights: true
      rank: 1024
      project_every: 500
      steps: 150000
      sequence_length: 256
      learning_rate: 5e-3
      warmup_steps: 15000
      evaluate_every: 1000
      validation_batches: 64
      source: https://huggingface.co/datasets/allenai/c4/resolve/main/en
      train_files: "c4-train.{00000..01023}-of-01024.json.gz"
      validation_files: c4-validation.00000-of-00008.json.gz
      tokenizer: google-t5/t5-base
      end_of_text: </s>
    resources: {gpus: 1, gpu_type: RTX 4090, cpus: 4, memory: 48Gi}
    env:
      OMP_NUM_THREADS: 4
      PYTORCH_CUDA_ALLOC_CONF: expandable_segments:True # The card is nearly full, so gaps matter.
    stop_grace: 10m # the first half is for the checkpoint
tags: [language]
panels:
  - {title: Loss, keys: [train/loss, validation/loss]}
  - {title: Validation perplexity, kind: value, keys: [validation/perplexity]}
  - {title: Optimizer state in bytes, kind: value, keys: [memory/optimizer_bytes]}
