"""Ray Train with a PyTorch worker on each node."""

import ray.train.torch
import torch

import runyard


def train():
    context = ray.train.get_context()
    rank = context.get_node_rank()
    torch.manual_seed(rank)
    model = ray.train.torch.prepare_model(torch.nn.Linear(8, 1))
    optimizer, inputs = torch.optim.SGD(model.parameters(), lr=0.1), torch.randn(64, 8)
    for step in range(30):
        loss = (model(inputs) - inputs.sum(1, keepdim=True)).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if rank == 0:
            runyard.log({"loss": loss.item()}, step=step)
    total = sum(each.sum().item() for each in model.parameters())
    runyard.log({f"weights/{rank}-of-{context.get_world_size()}": total})


ray.train.torch.TorchTrainer(train, scaling_config=ray.train.ScalingConfig(num_workers=2)).fit()
