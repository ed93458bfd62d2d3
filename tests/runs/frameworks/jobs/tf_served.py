"""A chief that trains through its workers, with the variables on a parameter server."""

import os

import tensorflow as tf

import runyard

resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
cluster = resolver.cluster_spec()
if resolver.task_type != "chief":
    with open(os.environ["RUNYARD_OUTPUT_DIR"] + "/role", "w") as file:
        file.write(resolver.task_type)
    tf.distribute.Server(cluster, resolver.task_type, resolver.task_id, protocol="grpc").join()

strategy = tf.distribute.ParameterServerStrategy(resolver)
coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
with strategy.scope():
    weights = tf.Variable(tf.zeros(4))
with open(os.environ["TRUTH"]) as file:
    truth = [float(word) for word in file.read().split()]


@tf.function
def train():
    def step():
        inputs = tf.random.normal((64, 4))
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(tf.linalg.matvec(inputs, weights - truth)))
        weights.assign_sub(0.1 * tape.gradient(loss, weights))
        return loss

    return strategy.run(step)


for number in range(30):
    runyard.log({"loss": float(coordinator.schedule(train).fetch())}, step=number)
print(f"{sum(map(cluster.num_tasks, cluster.jobs))} tasks, weights on {weights.device.split('/')[1]}")
with open(os.environ["RESULT"], "w") as file:
    print(*(round(float(each)) for each in weights.numpy()), file=file)
