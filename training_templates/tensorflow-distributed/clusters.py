"""The two ways to spread training over the replicas that TF_CONFIG lists, behind one interface."""

import hashlib
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import keras
import tensorflow as tf

import runyard

Batches = Callable[[tf.distribute.InputContext], tf.data.Dataset]
Step = Callable[[Any], None]  # takes an iterator of batches
Resolver: TypeAlias = tf.distribute.cluster_resolver.TFConfigClusterResolver


class Mirrored:
    """Every replica has all the variables and runs the script. Gradients are summed at each step."""

    def __init__(self, resolver: Resolver) -> None:
        self.strategy = tf.distribute.MultiWorkerMirroredStrategy(resolver)
        self.size: int = self.strategy.num_replicas_in_sync
        self.is_chief: bool = self.strategy.extended.should_checkpoint

    def iterator(self, batches: Batches) -> Any:
        return iter(self.strategy.distribute_datasets_from_function(batches))

    def run(self, step: Step, iterator: Any, times: int) -> None:
        for _ in range(times):
            step(iterator)

    def should_stop(self) -> bool:
        """Replicas hear of a stop a moment apart, so they vote."""
        vote = tf.constant(float(runyard.should_stop()))
        return bool(self._sum(vote) > 0)

    @tf.function
    def _sum(self, value: tf.Tensor) -> tf.Tensor:
        return self.strategy.reduce("SUM", self.strategy.run(tf.identity, (value,)), axis=None)

    def describe(self, model: keras.Model) -> str:
        digest = hashlib.sha256(b"".join(weights.tobytes() for weights in model.get_weights()))
        return f"Mirrored on {self.size} replicas. The weights here have the hash {digest.hexdigest()[:12]}."


class ParameterServers:
    """Only the chief runs the script. It hands out steps, and workers update the variables as they finish."""

    is_chief = True

    def __init__(self, resolver: Resolver) -> None:
        self.strategy = tf.distribute.ParameterServerStrategy(resolver)
        self.coordinator = tf.distribute.coordinator.ClusterCoordinator(self.strategy)
        self.size = sum("/job:worker/" in device.name for device in tf.config.list_logical_devices("CPU"))

    def iterator(self, batches: Batches) -> Any:
        on_a_worker = tf.function(lambda: self.strategy.distribute_datasets_from_function(batches))
        return iter(self.coordinator.create_per_worker_dataset(on_a_worker))

    def run(self, step: Step, iterator: Any, times: int) -> None:
        for _ in range(times):
            self.coordinator.schedule(step, (iterator,))
        self.coordinator.join()

    def should_stop(self) -> bool:
        return runyard.should_stop()

    def describe(self, model: keras.Model) -> str:
        places = sorted({weights.value.device.partition("/device")[0] for weights in model.weights})
        return f"Trained by {self.size} workers. The weights are on {', '.join(places)}."


def join_cluster() -> Mirrored | ParameterServers:
    """Call it before any other use of TensorFlow. On a server it never returns."""
    resolver = Resolver()
    cluster = resolver.cluster_spec()
    if unknown := set(cluster.jobs) - {"chief", "worker", "ps"}:
        sys.exit(f"This script has no work for the role {unknown.pop()}. Use chief, worker and ps.")
    if "ps" not in cluster.jobs:
        return Mirrored(resolver)
    if not {"chief", "worker"} <= set(cluster.jobs):
        sys.exit("Parameter servers need the roles chief and worker too.")
    if resolver.task_type != "chief":
        runyard.should_stop()  # Asking once holds TERM back, so the chief can still fetch what it saves.
        tf.distribute.Server(cluster, resolver.task_type, resolver.task_id, protocol="grpc").join()
    return ParameterServers(resolver)
