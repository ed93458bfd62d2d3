"""Workers that each see their own data and must end with the same weights. The second is slow to save."""

import os
import time

import tensorflow as tf

import runyard

strategy = tf.distribute.MultiWorkerMirroredStrategy()
rank = strategy.cluster_resolver.task_id
with strategy.scope():
    weights = tf.Variable(tf.zeros(4), aggregation=tf.VariableAggregation.MEAN)
inputs = tf.random.stateless_normal((64, 4), (rank, 0))


def step():
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(tf.linalg.matvec(inputs, weights - 1)))
    weights.assign_sub(0.1 * tape.gradient(loss, weights))
    return loss


train = tf.function(lambda: strategy.reduce("MEAN", strategy.run(step), None))
for number in range(30):
    loss = float(train())
    if rank == 0:
        runyard.log({"loss": loss}, step=number)
print(f"rank {rank} of {strategy.num_replicas_in_sync}, weights {weights.numpy().sum():.6f}")
time.sleep(3 * rank)
with open(os.environ["RUNYARD_OUTPUT_DIR"] + "/saved", "w") as file:
    file.write("whole")
