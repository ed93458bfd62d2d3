"""Train a Keras network on several replicas. Keras 3's `fit` cannot, so the loop is written out."""

import math
import sys
from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf
from clusters import join_cluster

import runyard
from common.keras_tracking import Tracker, restore
from common.regression import build_model, build_optimizer, load_data, use_mixed_precision_on_gpus


@dataclass(frozen=True)
class Config:
    """The parameters of job.yaml. These defaults apply outside a run."""

    dataset: str = "diabetes"
    csv: str = ""
    target: str = ""
    ignore: str = ""
    epochs: int = 100
    batch_size: int = 16
    learning_rate: float = 3e-4
    hidden_units: int = 64
    hidden_layers: int = 2
    checkpoint_every: int = 10
    seed: int = 0


def main(config: Config) -> None:
    cluster = join_cluster()
    strategy = cluster.strategy
    keras.utils.set_random_seed(config.seed)
    use_mixed_precision_on_gpus()
    data = load_data(config.dataset, config.csv, config.target, config.ignore)
    rows, variance = data.train, float(data.train.targets.var())
    steps_per_epoch = math.ceil(len(rows.targets) / (config.batch_size * strategy.num_replicas_in_sync))

    with strategy.scope():
        model = build_model(rows, config.hidden_units, config.hidden_layers)
        optimizer = build_optimizer(model, config.learning_rate, config.epochs * steps_per_epoch)
    variables = [*model.variables, *optimizer.variables]
    done = restore(variables)
    tracker = None
    if cluster.is_chief:
        tracker = Tracker(model, keras.models.clone_model(model), data, config.epochs)
        runyard.log({"world_size": cluster.size}, step=done)

    # Under parameter servers each worker has all the rows, and with one seed all would draw the same batches.
    tf.random.set_seed(None)

    def batches(context: tf.distribute.InputContext) -> tf.data.Dataset:
        every = tf.data.Dataset.from_tensor_slices((rows.features, rows.targets))
        own = every.shard(context.num_input_pipelines, context.input_pipeline_id)
        return own.shuffle(len(rows.targets)).repeat().batch(config.batch_size).prefetch(2)

    def learn(features: tf.Tensor, targets: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            # Relative to the target's variance, so that one learning rate suits any unit.
            errors = keras.losses.mean_squared_error(targets, model(features, training=True)) / variance
            loss = tf.nn.compute_average_loss(errors)  # over all replicas, whose gradients are summed
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)

    @tf.function
    def step(iterator: Any) -> None:
        strategy.run(learn, next(iterator))

    iterator = cluster.iterator(batches)
    for epoch in range(done + 1, config.epochs + 1):
        cluster.run(step, iterator, steps_per_epoch)
        stopping = cluster.should_stop()
        if tracker:
            tracker.record(epoch)
            if stopping or epoch % config.checkpoint_every == 0:
                tracker.save_checkpoint(epoch, variables)
        if stopping:
            cluster.should_stop()  # A second vote keeps the others here until the chief has saved.
            sys.exit(f"Stopped after epoch {epoch}, with a checkpoint")

    print(cluster.describe(model), flush=True)
    if tracker:
        tracker.save_best_model()


if __name__ == "__main__":
    main(Config(**runyard.params))
