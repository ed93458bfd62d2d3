#!/usr/bin/env bash
# Runs before the command. This one checks the environment, and shows what torchrun will be told.
set -euo pipefail

python common/check.py torch
echo "Node $((PET_NODE_RANK + 1)) of $PET_NNODES; processes here: $PET_NPROC_PER_NODE; meeting at $PET_MASTER_ADDR:$PET_MASTER_PORT"
