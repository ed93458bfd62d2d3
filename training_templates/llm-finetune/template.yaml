title: Fine-tune an LLM
summary: Tune a Hugging Face chat model with LoRA or in full, on sample data or your own Alpaca or ShareGPT rows.
tab: train
category: single-gpu
framework: PyTorch
hardware: CPU, or 1 GPU or more
common: [check.py, devices.py, distributed.py, folders.py, jsonl.py, zero.py]
