"""DeepSpeed's ZeRO with a torch optimizer, on GPUs or a CPU, and with nothing to compile.

join_deepspeed()
config = zero_config("z3", micro_batch=8)
engine, *_ = deepspeed.initialize(model=model, optimizer=torch.optim.AdamW(...), config=config)
"""

import warnings
from typing import Any

import deepspeed
import torch

from common.devices import compute_dtype

STAGES = {"z0": 0, "z1": 1, "z2": 2, "z2_offload": 2, "z3": 3, "z3_offload": 3}


def join_deepspeed() -> None:
    """Call it before `deepspeed.initialize`. It uses torch's process group, or makes it if there is none."""
    # On a CPU DeepSpeed would spend minutes building a shared-memory allreduce, which gloo replaces.
    # The name is internal to DeepSpeed, so check it when you change the pinned version.
    deepspeed.ops.__compatible_ops__ = {"deepspeed_shm_comm": False}
    # Stage 3 calls collectives by their old names, and torch would say so at every step.
    warnings.filterwarnings("ignore", r"`torch\.distributed\.\w+` is deprecated", FutureWarning)
    deepspeed.init_distributed(auto_mpi_discovery=False)


def zero_config(
    stage: str, *, micro_batch: int, accumulation: int = 1, clipping: float = 1.0
) -> dict[str, Any]:
    """Stage 1 shards the optimizer, 2 the gradients too, and 3 the weights too. A clipping of 0 is none."""
    has_gpu = torch.cuda.is_available()
    dtype = compute_dtype(torch.device("cuda" if has_gpu else "cpu"))
    zero: dict[str, Any] = {"stage": STAGES[stage]}
    in_main_memory = {"device": "cpu", "pin_memory": has_gpu}
    if stage.endswith("_offload"):
        zero["offload_optimizer"] = in_main_memory
    if stage == "z3_offload":
        zero["offload_param"] = in_main_memory
    if not has_gpu:
        # The buckets are allocated whole, and by default take 2 GB each.
        zero |= dict.fromkeys(("reduce_bucket_size", "allgather_bucket_size"), 5_000_000)
    return {
        "train_micro_batch_size_per_gpu": micro_batch,
        "gradient_accumulation_steps": accumulation,
        "gradient_clipping": clipping,
        "bf16": {"enabled": dtype == torch.bfloat16},
        "fp16": {"enabled": dtype == torch.float16},
        "zero_optimization": zero,
        "zero_force_ds_cpu_optimizer": False,  # DeepSpeed's own is faster when offloaded, but is compiled
    }


def whole_weights(model: torch.nn.Module, *, trained_only: bool = False) -> dict[str, torch.Tensor]:
    """Every rank calls it. Rank 0 gets the parameters in main memory, unsharded, and the others nothing.

    Tied parameters are listed once, and buffers not at all.
    """
    weights = {}
    for name, parameter in model.named_parameters():
        if parameter.requires_grad or not trained_only:
            with deepspeed.zero.GatheredParameters(parameter):  # does nothing below stage 3
                if torch.distributed.get_rank() == 0:
                    weights[name] = parameter.detach().to("cpu", copy=True)
    return weights
