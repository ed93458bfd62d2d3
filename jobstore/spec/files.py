"""The one entry for job files, whatever their format."""

from jobstore.spec.foreign.reading import JobFile
from jobstore.spec.native import read_native


def read_job_file(text: str, filename: str = "job.yaml") -> JobFile:
    spec, warnings = read_native(text, filename)
    return JobFile("runyard", spec, warnings)
