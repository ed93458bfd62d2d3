"""An actor on each node finds the gradient on its own data. The one on the worker logs the loss."""

import os

import numpy as np
import ray

import runyard


@ray.remote(num_cpus=1)  # all that a node has
class Shard:
    def __init__(self, seed):
        self.inputs = np.random.default_rng(seed).normal(size=(64, 4))
        self.targets = self.inputs @ np.loadtxt(os.environ["TRUTH"])

    def place(self):
        return os.environ["RUNYARD_NODE_RANK"], ray.util.get_node_ip_address()

    def gradient(self, weights, step):
        errors = self.inputs @ weights - self.targets
        if os.environ["RUNYARD_NODE_RANK"] == "1":
            runyard.log({"loss": np.square(errors).mean()}, step=step)
        return self.inputs.T @ errors / len(errors)


ray.init()
nodes = len(ray.nodes())
shards = [Shard.remote(seed) for seed in range(nodes)]
ranks, addresses = zip(*ray.get([shard.place.remote() for shard in shards]), strict=True)
weights = np.zeros(4)
for step in range(30):
    weights -= 0.2 * np.mean(ray.get([shard.gradient.remote(weights, step) for shard in shards]), axis=0)
print(f"{nodes} nodes, ranks {sorted(ranks)}, {len(set(addresses))} addresses")
with open(os.environ["RESULT"], "w") as file:
    print(*map(round, weights), file=file)
