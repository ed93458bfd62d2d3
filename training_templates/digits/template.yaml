title: Handwritten digits
summary: Watch a small neural network learn to read digits in under a minute, with no GPU and no data to download.
tab: train
category: general
framework: scikit-learn
hardware: CPU
common: [check.py]
