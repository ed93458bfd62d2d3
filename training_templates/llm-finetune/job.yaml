name: llm-finetune
description: Tunes a Hugging Face chat model on sample conversations or your own, with LoRA or in full.
environment: pytorch
pip: [accelerate==1.16.0, deepspeed==0.20.3, peft==0.22.0, transformers==5.27.1]
bootstrap: bash bootstrap.sh
command: torchrun train.py
framework: pytorch
resources: {cpus: 2}
parameters:
  model:
    default: HuggingFaceTB/SmolLM2-135M-Instruct
    help: A chat model's name on the Hugging Face Hub, or the path of a mounted one
  data_dir:
    default: ""
    help: A mounted file or folder of Alpaca or ShareGPT rows. If empty, the mount at /data, or else the sample data.
  dataset:
    default: ""
    help: Entries of dataset_info.json, or files without their ending, to train on, with commas. If empty, all.
  eval_dataset:
    default: ""
    help: Those to hold out. If both are empty, any named validation, valid, val, eval, dev or test.
  eval_share: {default: 0.05, min: 0.0001, max: 0.5, help: Share of the rows to hold out when no dataset is}
  epochs: {default: 2, min: 1, max: 1000, aliases: [Epoch], help: Passes over the training rows}
  batch_size: {default: 1, min: 1, max: 1024, aliases: [BatchSize], help: Rows in one pass of one process}
  learning_rate:
    default: 1e-5
    min: 1e-8
    max: 0.1
    aliases: [LearningRate]
    help: Peak step size, after a warm-up and before a cosine decay
  save_steps: {default: 750, min: 1, aliases: [Step], help: Steps between checkpoints}
  finetuning_type:
    default: lora
    choices: [lora, full]
    aliases: [FinetuningType]
    help: Train a small adapter on each linear layer, or all the weights
  lora_rank: {default: 8, min: 1, max: 512, help: Rank of the adapters. Their alpha is twice this.}
  max_length: {default: 2048, min: 16, max: 1048576, aliases: [MaxSequenceLength], help: Tokens kept of a row}
  gradient_accumulation:
    default: 1
    min: 1
    max: 4096
    aliases: [GradienAccumulationSteps, GradientAccumulationSteps]
    help: Passes that make up one step
  gradient_checkpointing:
    default: true
    aliases: [GradientCheckPointing]
    help: Compute activations again in the backward pass, to save memory
  zero_stage:
    default: auto
    choices: [auto, z0, z2, z2_offload, z3, z3_offload]
    aliases: [DeepspeedZeroStage]
    help: DeepSpeed's ZeRO stage. auto is z3 when distributed, and z0 for one process.
  resume: {default: true, aliases: [ResumeFromCheckpoint], help: Go on from the output folder's checkpoint}
  output_dir:
    default: ""
    help: A folder of a mounted workspace for the checkpoints, so that a later run can resume. If empty, the run's output.
  overwrite_output_dir:
    default: false
    help: With resume off, accept an output folder that is not empty, and delete its checkpoint
  samples: {default: 4, min: 0, max: 100, help: Held-out questions to answer before and after training}
  sample_tokens: {default: 128, min: 1, max: 4096, help: Most tokens in such an answer}
  seed: {default: 0, min: 0, max: 4294967295, help: "Fixes the held-out rows, the order and the first adapters"}
  UseTilearn: {default: false, help: Has no effect. It is an option of Tencent's own accelerator in TI-ONE.}
  TilearnHybridTPSize: {default: 1, min: 1, help: "Has no effect, as UseTilearn"}
  TilearnHybridPPSize: {default: 1, min: 1, help: "Has no effect, as UseTilearn"}
presets:
  quick:
    help: LoRA on SmolLM2-135M-Instruct, on two cores.
    parameters:
      epochs: 1
      batch_size: 2
      learning_rate: 1e-3
      save_steps: 12
      gradient_checkpointing: false
      samples: 3
      sample_tokens: 32
  full:
    help: LoRA on Qwen2.5-7B-Instruct under ZeRO 3, on two GPUs of 24 GB or more.
    parameters:
      model: Qwen/Qwen2.5-7B-Instruct
      sample_tokens: 48 # ZeRO 3 gathers all the weights again for each token
    resources: {gpus: 2, cpus: 8, memory: 64Gi}
    env: {OMP_NUM_THREADS: 4}
    stop_grace: 5m
env:
  OMP_NUM_THREADS: 2 # matches cpus
  HF_HUB_DISABLE_TELEMETRY: 1
max_restarts: 2
stop_grace: 1m
tags: [language]
panels:
  - {title: Loss, keys: [train/loss, validation/loss]}
  - {title: Held-out loss, kind: value, keys: [validation/loss]}
  - {title: Learning rate, keys: [train/learning_rate]}
