"""Stages a folder of a bucket."""

from __future__ import annotations

from runyard.agent.inputs import SetupFailed
from runyard.agent.s3.bucket import Bucket, BucketFault
from runyard.agent.s3.fetching import fetch_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from runyard.agent.staging.target import Target


def stage(order: dict[str, Any], target: Target) -> None:
    try:
        fetch_folder(Bucket(target.connection, order), target)
    except BucketFault as fault:
        raise SetupFailed(str(fault)) from None
