"""The requests, as MLflow's client writes its protocol buffers in JSON, and their limits."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import AfterValidator, AliasChoices, BaseModel, Field, TypeAdapter
from typing_extensions import TypedDict  # pydantic refuses that of Python 3.11

from runs.logged_parameters import MAX_VALUE_CHARS
from runyard.records import MAX_KEY_CHARS, is_valid_key

MAX_POINTS = 10_000  # in one request; the client sends at most 1,000
MAX_PAIRS = 1000  # parameters, and tags
MAX_TAG_CHARS = 8000  # where the client cuts a value
KEY_RULE = f"A key has 1 to {MAX_KEY_CHARS} characters, and no control character."


def _checked_key(key: str) -> str:
    if not is_valid_key(key):
        raise ValueError(KEY_RULE)
    return key


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("Text cannot hold a NUL character.")
    return text


Key = Annotated[str, AfterValidator(_checked_key)]
Text = Annotated[str, AfterValidator(_without_nul)]
Name = Annotated[str, Field(max_length=500), AfterValidator(_without_nul)]
Int64 = Annotated[int, Field(ge=-(2**63), lt=2**63)]


class Metric(TypedDict):
    """No model, and its key is checked once a request: a thousand of these must cost a millisecond."""

    key: str
    value: float  # those that are not finite come as "NaN", "Infinity" and "-Infinity"
    timestamp: Int64
    step: NotRequired[Int64]
    model_id: NotRequired[str]


class Param(BaseModel):
    key: Key
    value: Annotated[str, Field(max_length=MAX_VALUE_CHARS), AfterValidator(_without_nul)] = ""


class Tag(BaseModel):
    key: Key
    value: Annotated[str, Field(max_length=MAX_TAG_CHARS), AfterValidator(_without_nul)] = ""


Params = Annotated[list[Param], Field(max_length=MAX_PAIRS)]
Tags = Annotated[list[Tag], Field(max_length=MAX_PAIRS)]


def as_dict(pairs: list[Param] | list[Tag]) -> dict[str, str]:
    return {pair.key: pair.value for pair in pairs}


def as_pairs(values: dict[str, str]) -> list[dict[str, str]]:
    return [{"key": key, "value": value} for key, value in values.items()]


ANY_OBJECT = TypeAdapter(dict[str, Any])


class ExperimentName(BaseModel):
    name: Annotated[Name, Field(min_length=1, validation_alias=AliasChoices("experiment_name", "name"))]


class OfExperiment(BaseModel):
    experiment_id: Name = "0"


class NewRun(OfExperiment):
    run_name: Name = ""
    tags: Tags = []


class OfRun(BaseModel):
    run_id: Annotated[Name, Field(validation_alias=AliasChoices("run_id", "run_uuid"))]


class RunChange(OfRun):
    status: Literal["RUNNING", "SCHEDULED", "FINISHED", "FAILED", "KILLED"] | None = None
    run_name: Name = ""


class Batch(OfRun):
    metrics: Annotated[list[Metric], Field(max_length=MAX_POINTS)] = []
    params: Params = []
    tags: Tags = []


class OneMetric(OfRun):
    key: str
    value: float
    timestamp: Int64
    step: Int64 = 0


class OneParam(OfRun, Param):
    pass


class OneTag(OfRun, Tag):
    pass


class Dataset(BaseModel):
    name: Name
    digest: Name = ""


class DatasetInput(BaseModel):
    dataset: Dataset


class Inputs(OfRun):
    datasets: Annotated[list[DatasetInput], Field(max_length=MAX_PAIRS)] = []


class History(OfRun):
    metric_key: Key
    max_results: Annotated[int, Field(gt=0)] | None = None
    page_token: Annotated[int, Field(ge=0, lt=2**63)] = 0


class Folder(BaseModel):
    path: Text = ""


class RunFolder(OfRun, Folder):
    pass


class NewModel(BaseModel):
    source_run_id: Name = ""
    name: Annotated[str, Field(max_length=200, pattern=r"^[^/\x00-\x1f]*$")] = ""
    params: Params = []
    tags: Tags = []


class OfModel(BaseModel):
    model_id: Name


class ModelChange(OfModel):
    status: Literal["LOGGED_MODEL_PENDING", "LOGGED_MODEL_READY", "LOGGED_MODEL_UPLOAD_FAILED"] | None = None
    params: Params = []
    tags: Tags = []


class ModelSearch(BaseModel):
    experiment_ids: Annotated[list[Name], Field(max_length=100)] = []
    filter: Text = ""


class Registration(BaseModel):
    name: Name
    run_id: Name = ""
    model_id: Name = ""
    source: Text = ""
