"""What a job is, apart from its code. Whatever is wrong raises `accounts.errors.Refused`."""

from jobstore.spec.files import read_job_file
from jobstore.spec.foreign.reading import JobFile, Supplied
from jobstore.spec.job import JobSpec, spec_from_data
from jobstore.spec.mounts import Mount
from jobstore.spec.parameters import Parameter
from jobstore.spec.roles import Resources, Role
from jobstore.spec.schema import json_schema
from jobstore.spec.units import format_bytes, format_duration
from jobstore.spec.yaml_reader import MAX_FILE_BYTES, load_yaml

__all__ = [
    "MAX_FILE_BYTES",
    "JobFile",
    "JobSpec",
    "Mount",
    "Parameter",
    "Resources",
    "Role",
    "Supplied",
    "format_bytes",
    "format_duration",
    "json_schema",
    "load_yaml",
    "read_job_file",
    "spec_from_data",
]
