import gzip
import hashlib

import numpy as np
import pytest

from common import cifar10, fashion_mnist
from tests.runs.sources.conftest import OwnBucket
from tests.support.s3 import S3Server
from tests.support.server import eventually
from tests.training_templates import resnets
from tests.training_templates.harness import FASHION_MNIST

pytestmark = pytest.mark.template("resnet-ddp")


def test_it_learns_and_stays_on_its_curve_across_a_crash(trainer):
    resumed = resnets.train_across_a_crash(trainer, "resnet-ddp")
    resnets.assert_learned_and_saved(trainer, resumed)
    resnets.assert_same_curve(trainer, resumed, trainer.train("resnet-ddp"))


def upload_clothes_as_cifar(server, name):
    """3,000 real pictures, padded to 32x32 and repeated for each colour."""
    images, labels = (each[:3000] for each in fashion_mnist.load_split("t10k", FASHION_MNIST))
    planes = np.pad(images, [(0, 0), (0, 0), (2, 2), (2, 2)]).repeat(3, axis=1)
    records = np.column_stack([labels, planes.reshape(len(labels), -1)])
    files = []
    for file, batch in zip(cifar10.FILES, np.split(records, 6), strict=True):
        sha256 = hashlib.sha256(content := batch.tobytes()).hexdigest()
        server.call("PUT", f"/uploads/{sha256}", content=content)
        files.append({"path": f"cifar-10-batches-bin/{file}", "sha256": sha256, "size": len(content)})
    draft = f"/dataset-drafts/{server.post('/dataset-drafts', name=name)['id']}"
    server.post(f"{draft}/files", files=files)
    server.post(f"{draft}/finish")


def test_it_learns_from_a_mount_in_cifars_format_and_sends_checkpoints_and_logs_to_s3(trainer, tmp_path):
    server = trainer.server
    upload_clothes_as_cifar(server, "clothes")
    with S3Server(tmp_path / "s3") as s3:  # Not the session's, which is outside this test's network.
        bucket, keys = OwnBucket(s3), {"access_key": s3.access_key, "secret_key": s3.secret_key}
        server.call("PUT", "/connections/lake", json={"endpoint": s3.url, **keys})
        server.post("/allowed-ranges", network=s3.host)
        archive = {"protocol": "s3", "url": f"{s3.url}/{bucket.name}/logs", **keys}
        server.call("PUT", "/log-destinations/archive", json=archive)
        run = trainer.train(
            "resnet-ddp",
            parameters={"dataset": "cifar10", "data_dir": "/data", "epochs": 3},
            mounts={"/data": "dataset:clothes"},
            settings={
                "output_to": {"s3": f"s3://{bucket.name}/runs", "connection": "lake"},
                "log_destinations": ["archive"],
            },
        )
        sent = bucket.under(f"runs/{run}/")
        eventually(lambda: b"test accuracy" in gzip.decompress(b"".join(bucket.under("logs/").values())))

    assert "2,250 to train, 250 to validate, 500 to test" in trainer.log(run)
    untrained, [accuracy] = (
        trainer.values(run, "validation/accuracy")[0],
        trainer.values(run, "test/accuracy"),
    )
    print(f"Accuracy from {untrained:.2%} to {accuracy:.2%}")
    assert untrained < 0.3
    assert accuracy > 0.55
    assert sent == server.outputs(run)
    parts = {"worker-0/output/checkpoint/.metadata", "worker-1/output/checkpoint/random-1.pt"}
    assert {*parts, "worker-0/model/model.pt"} <= set(sent)
