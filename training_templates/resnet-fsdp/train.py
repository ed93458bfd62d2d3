"""Train ResNet-18 with a shard of the model in each process. Start it with torchrun."""

from torch import nn
from torch.distributed.fsdp import fully_shard

import runyard
from common.distributed import rank
from common.resnet import ResNet18
from common.resnet_training import Config, main


def shard(model: ResNet18) -> nn.Module:
    # A block's weights are gathered only while it computes. The last call takes the stem and the head.
    for module in (*model.blocks, model):
        fully_shard(module, reshard_after_forward=True)
    count = sum(weight.numel() for weight in model.parameters())
    held = sum(weight.to_local().numel() for weight in model.parameters())
    print(f"Process {rank() + 1} holds {held:,} of {count:,} weights", flush=True)
    return model


if __name__ == "__main__":
    main(shard, Config(**runyard.params))
