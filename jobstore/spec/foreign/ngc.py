"""The reader of NVIDIA Base Command's jobs: a script that submits one, or its JSON."""

import re
from collections.abc import Mapping

from jobstore.spec.faults import excerpt
from jobstore.spec.foreign.keys import Key, root_of
from jobstore.spec.foreign.ngc_flags import flags_of, request_of
from jobstore.spec.foreign.ngc_request import Given, Request, apply
from jobstore.spec.foreign.reading import JobFile, Place, Reading
from jobstore.spec.foreign.shell_script import Script
from jobstore.spec.foreign.shell_words import ShellError
from jobstore.spec.scalars import UNSTORABLE, as_text
from jobstore.spec.section import as_one_of
from jobstore.spec.yaml_reader import read_documents

_VERBS = (["batch", "run"], ["base-command", "job", "run"], ["bc", "job", "run"])
_GLOBAL_FLAGS = ("--ace", "--org", "--team", "--format_type")
_SUBMISSION = re.compile(
    (
        r'((?<![\w-])ngc(\.exe)?|\$\{?\w{0,40}(?i:ngc)\w{0,40}\}?)"?_'
        r"(--[\w=-]{1,80}_([\w${}\"'-]{1,80}_)?){0,4}(batch|(base-command|bc)_job)_run\b"
    ).replace("_", r"[\s\\]{1,80}")
)
_DATA = re.compile(r"""\s*(---\s+)?(\{\s*"|["']?\w+["']?:\s)""")
_SETTINGS = {
    "name": "name",
    "description": "description",
    "dockerImageName": "image",
    "aceInstance": "instance",
    "resultContainerMountPoint": "result",
    "replicaCount": "replicas",
    "arrayType": "array-type",
    "minAvailability": "min-availability",
    "jobPriority": "priority",
    "jobOrder": "order",
    "aceName": "ace",
}
_POLICY = {
    "preemptClass": "preempt",
    "totalRuntimeSeconds": "total-runtime",
    "minTimesliceSeconds": "min-timeslice",
}


def recognises(data: Mapping[str, object]) -> bool:
    inner = data.get("jobDefinition")
    return bool({"aceInstance", "dockerImageName"} & {*data, *(inner if isinstance(inner, Mapping) else ())})


def recognises_script(text: str) -> bool:
    lines = "\n".join(line for line in text.split("\n") if not line.lstrip().startswith("#"))
    return bool(_SUBMISSION.search(lines)) and not _DATA.match(lines)


def read(text: str, reading: Reading) -> JobFile:
    if recognises_script(text):
        apply(_from_script(text, reading), reading)
    else:
        roots = [root_of(document, reading) for document in read_documents(text, reading.filename)]
        jobs = [root["jobDefinition"] or root for root in roots]
        index = reading.choose([job["name"].read(as_text) for job in jobs])
        apply(_from_json(jobs[index], reading), reading)
        roots[index].warn_of_the_rest()
    return reading.finish("ngc")


def _from_script(text: str, reading: Reading) -> Request:
    if UNSTORABLE.search(text):
        reading.stop(
            Place(), "The file holds a NUL character or bytes that are not UTF-8.", "Save it as UTF-8."
        )
    text = _unpasted(text)
    try:
        script = Script(reading.supplied.variables, _submits).read(text)
        if not script.commands:  # it may be waiting for arguments
            script = Script(reading.supplied.variables, _submits, everywhere=True).read(text)
    except ShellError as error:
        reading.stop(Place(None, error.line), error.message, error.cure)
    if not script.commands:
        cure = "Keep the ngc command itself, on a line of its own."
        reading.stop(Place(), "The script mentions an NGC job, but no line of it submits one.", cure)
    # Two branches may submit the same job.
    commands = list({tuple(word.text for word in each.words): each for each in script.commands}.values())
    jobs = []
    for command in commands:
        start, verb, end = _span([word.text for word in command.words]) or (0, 0, 0)
        jobs.append(list(flags_of(command.words[start:verb] + command.words[end:])))
    names = [next((value for name, value, _ in flags if name == "name"), None) for flags in jobs]
    index = reading.choose([name and script.values.written(name[:200]) for name in names])
    if loop := commands[index].loop:
        reading.warn(Place(None, loop), "The loop submits several jobs; a launch starts one of them.")
    for line in commands[index].joined[:1]:
        reading.warn(
            Place(None, line), "No backslash joins these flags to the job, but they are read as its own."
        )
    for line in script.sourced:
        reading.warn(Place("source", line), "The file is not read, so what it sets is not known.")
    for hole, line in script.assumed_empty.items():
        message = f"{excerpt(hole.written)} is not set, so the condition takes it for empty."
        reading.warn(Place(None, line), message, f"Supply it with --var {hole.variable}=VALUE.")
    return request_of(jobs[index], script.values, reading)


def _unpasted(text: str) -> str:
    """Undoes what a web page does to a command. Every line keeps its number."""
    text = re.sub("[\u00a0\u2007\u202f]", " ", re.sub("[\u200b\ufeff]", "", text))
    text = re.sub(r"(?m)^ {0,8}```\w{0,20} {0,8}$", "", text)
    text = re.sub(r"(?<!\\)\\[ \t]+\n", "\\\\\n", text)
    if re.search(r"\s\\ +[-–—]{1,2}[a-z]", text):  # its lines were joined
        text = re.sub(r"(?<=\s)\\ +|\\(?= +--[a-z])", "", text)
    return text


def _span(words: list[str]) -> tuple[int, int, int] | None:
    """Where the words after `ngc` start, and where its verb starts and ends."""
    programs = (index for index, word in enumerate(words[:10]) if re.search(r"(^!?|/)ngc(\.exe)?$", word))
    if (program := next(programs, None)) is None:
        return None
    at = program + 1
    while at < len(words) and words[at].startswith("--"):
        at += 2 if words[at] in _GLOBAL_FLAGS else 1
    return next(((program + 1, at, at + len(v)) for v in _VERBS if words[at : at + len(v)] == v), None)


def _submits(words: list[str]) -> bool:
    return bool(_span(words)) and not {"-h", "--help"} & set(words)


def _from_json(job: Key, reading: Reading) -> Request:
    request = Request()
    for section, flags in (job, _SETTINGS), (job["runPolicy"], _POLICY):
        for name, flag in flags.items():
            if text := section[name].read(as_text) if flag == "description" else section[name].text():
                request.settings[flag] = Given(text, section[name].place)
    for name, flag in ("command", "commandline"), ("entryPoint", "entrypoint"):
        if (text := job[name].script()) and text.strip():
            request.settings[flag] = Given(text, job[name].place)
    if job["useImageEntryPoint"].flag():
        request.settings["use-image-entrypoint"] = Given("", job["useImageEntryPoint"].place)
    for name in ("dockerImageName", "aceInstance"):
        if not job[name].read(as_text):
            reading.unfinished(job[name].place, "NGC requires this key.", "Add it.")
    for kind in ("dataset", "workspace"):
        for mount in job[f"{kind}Mounts"].each():
            source, path = mount["id"] or mount["uuid"] or mount["name"], mount["containerMountPoint"]
            read_only = kind == "dataset" or mount["mountMode"].read(_mount_mode) == "ro"
            if not source or not path:
                mount.error("A mount needs an id and a containerMountPoint.")
            elif all(texts := [source.text() or "", path.text() or ""]):
                whole = re.fullmatch(r"([0-9]+)\.0", texts[0])  # as some exporters write every number
                request.mounts.append(
                    (kind, whole[1] if whole else texts[0], texts[1], read_only, mount.place)
                )
    ports = [(port, "") for port in job["publishedContainerPorts"].each()]
    for mapping in job["portMappings"].each():
        mapping["name"].skip()
        ports.append((mapping["containerPort"], mapping["protocol"].text() or ""))
    request.ports = [(number, protocol, port.place) for port, protocol in ports if (number := port.text())]
    for variable in job["envs"].each():
        if named := variable["name"].text():
            request.env.append((named, variable["value"].script() or "", variable["value"].place))
    for secret in job["userSecretsSpec"].each():
        secret["allKeys"].skip()
        keys = [(key["keyName"].text(), key["envName"].text()) for key in secret["keysSpec"].each()]
        for key_name, alias in keys or [(None, None)]:
            request.secrets.append((secret["name"].text() or "", alias or key_name, secret.place))
    for name in ("userLabels", "reservedLabels", "systemLabels"):
        request.labels += [Given(text, label.place) for label in job[name].each() if (text := label.text())]
    for name in ("initContainers", "jobVolumes", "jobVolumeMounts", "resultsetMounts"):
        if job[name].each():
            job[name].skip()
            cure = "Prepare the job's files in bootstrap, or mount them as a dataset."
            reading.unfinished(job[name].place, "Runyard cannot give the job this.", cure)
    return request


def _mount_mode(value: object) -> str:
    return as_one_of(value, ("ro", "rw"))
