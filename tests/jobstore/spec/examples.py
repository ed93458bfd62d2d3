import pytest

from accounts.errors import Refused

EXAMPLE = """\
name: fashion-ddp
code: .                       # relative to this file, and the default
environment: pytorch
pip: [einops==0.8.0]
bootstrap: bash bootstrap.sh
command: torchrun train.py
framework: pytorch
nodes: 2
resources: {gpus: 1, gpu_type: A100-80G, cpus: 4, memory: 16Gi}
parameters:
  epochs: 3
  learning_rate: {default: 1e-3, min: 0, help: Step size}
env: {LOG_LEVEL: info}
secrets: [HF_TOKEN]
mounts:
  - {dataset: fashion, path: /data}
  - {workspace: scratch, path: /scratch, read_only: false}
ports: [8888]
max_restarts: 3
stall_limit: 20m
time_limit: 10h
priority: normal
tags: [vision]
"""


def problems_of(call, *arguments):
    with pytest.raises(Refused) as refusal:
        call(*arguments)
    return refusal.value.problems
