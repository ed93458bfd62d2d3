title: GPT pre-training pipeline
summary: Download, unpack and tokenize a corpus, then pre-train a GPT on several nodes, as four chained runs.
tab: train
category: distributed
framework: PyTorch
hardware: 2 nodes, CPU or GPU
common:
  - check.py
  - checkpoints.py
  - corpus.py
  - devices.py
  - distributed.py
  - download.py
  - folders.py
  - jsonl.py
  - schedule.py
  - stdlib_corpus.py
  - tokenizer.py
