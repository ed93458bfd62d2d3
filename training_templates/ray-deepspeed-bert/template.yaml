title: BERT with DeepSpeed on Ray
summary: Fine-tune BERT on MRPC or your own sentence pairs with ZeRO, and follow its F1 and accuracy.
tab: train
category: distributed
framework: Ray
hardware: 2 nodes, CPU or GPU
common: [check.py, devices.py, distributed.py, download.py, folders.py, ray_training.py, stdlib_corpus.py, zero.py]
