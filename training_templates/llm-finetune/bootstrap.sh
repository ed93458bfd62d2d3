#!/usr/bin/env bash
# Runs before the command, and stops early for a missing package or a bad row.
set -euo pipefail

python common/check.py torch transformers peft deepspeed
python dataset.py > /dev/null # train.py prints the same summary
