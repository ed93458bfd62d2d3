"""The one entry for job files, whatever their format."""

from dataclasses import replace

from accounts.errors import Problem, Refused
from jobstore.spec.credentials import blanked
from jobstore.spec.faults import excerpt
from jobstore.spec.foreign.detection import reader_of
from jobstore.spec.foreign.placeholders import folded
from jobstore.spec.foreign.reading import JobFile, Reading, Supplied
from jobstore.spec.native import doubtful_scripts, read_native
from jobstore.spec.yaml_reader import clean_text

NOTHING_SUPPLIED = Supplied()


def read_job_file(text: str, filename: str = "job.yaml", supplied: Supplied = NOTHING_SUPPLIED) -> JobFile:
    text = clean_text(text, filename)
    try:
        if reader := reader_of(text, filename):
            file = reader.read(text, Reading(filename, supplied))
            doubts = (str(fault.problem(filename)) for fault in doubtful_scripts(file.spec))
            file = replace(file, warnings=(*file.warnings, *doubts))
        else:
            file = read_native(text, filename, supplied)
    except Refused as refusal:
        problems = (replace(problem, message=blanked(problem.message)) for problem in refusal.problems)
        raise Refused(problems) from None
    words = f"_{folded(text)}_"
    unused = [
        str(Problem(f"The file does not mention {excerpt(name)}.", "variables", "Check its spelling."))
        for name in supplied.variables
        if f"_{folded(name)}_" not in words
    ]
    return replace(file, warnings=(*file.warnings, *unused))
