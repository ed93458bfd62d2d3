"""Train ResNet-18 with a whole copy of the model in each process. Start it with torchrun."""

from torch import nn

import runyard
from common.distributed import rank
from common.resnet import ResNet18
from common.resnet_training import Config, main


def replicate(model: ResNet18) -> nn.Module:
    count = sum(weight.numel() for weight in model.parameters())
    print(f"Process {rank() + 1} holds all {count:,} weights", flush=True)
    return nn.parallel.DistributedDataParallel(model)


if __name__ == "__main__":
    main(replicate, Config(**runyard.params))
