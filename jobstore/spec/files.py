"""The one entry for job files, whatever their format."""

from dataclasses import dataclass

from jobstore.spec.job import JobSpec
from jobstore.spec.native import read_native


@dataclass(frozen=True)
class JobFile:
    format: str
    spec: JobSpec
    warnings: tuple[str, ...] = ()


def read_job_file(text: str, filename: str = "job.yaml") -> JobFile:
    spec, warnings = read_native(text, filename)
    return JobFile("runyard", spec, warnings)
