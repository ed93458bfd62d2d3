"""One model, sharded over the ranks by FSDP2 or by DeepSpeed's ZeRO stage 3."""

import sys

import torch
import torch.distributed as dist

import runyard

torch.manual_seed(0)
layer = torch.nn.Linear(8, 8, bias=False)
if "zero" in sys.argv:
    import deepspeed

    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False  # it would be compiled, for minutes
    config = {
        "train_micro_batch_size_per_gpu": 64,
        "zero_optimization": {
            "stage": 3,
            "stage3_param_persistence_threshold": 0,
            "reduce_bucket_size": 1000,
        },
        "zero_allow_untested_optimizer": True,
        "gradient_clipping": 0.0,
    }
    model, *_ = deepspeed.initialize(
        model=layer, optimizer=torch.optim.SGD(layer.parameters(), lr=1), config=config
    )
    backward, update, held = model.backward, model.step, layer.weight.ds_tensor.numel()
else:
    from torch.distributed.fsdp import fully_shard

    dist.init_process_group("gloo")
    model = fully_shard(layer)
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    backward, held = torch.Tensor.backward, layer.weight.to_local().numel()

    def update():
        optimizer.step()
        optimizer.zero_grad()


rank = dist.get_rank()
torch.manual_seed(rank)
inputs = torch.randn(64, 8)
for step in range(30):
    loss = (model(inputs) - inputs).square().mean()
    backward(loss)
    update()
    if rank == 0:
        runyard.log({"loss": loss.item()}, step=step)
with torch.no_grad():
    print(
        f"rank {rank} of {dist.get_world_size()}, weights {model(torch.eye(8)).sum():.6f}, holds {held} of 64"
    )
dist.destroy_process_group()
