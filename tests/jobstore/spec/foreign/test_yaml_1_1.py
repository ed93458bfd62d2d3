"""PyYAML, which FedML and SkyPilot use, is the judge."""

import itertools

import yaml

from jobstore.spec.foreign.yaml_1_1 import dump_as_spelt, typed
from jobstore.spec.scalars import Unquoted
from jobstore.spec.yaml_reader import read_documents

WORDS = """1e-5 1.0e-5 1.0e5 on Off nO yes y n None NULL ~ 12:30:00 1:60 -1:30.5 0755 0o7 089 0x1F 0b11 3.10
    1_000 .5 -.5 .inf -.INF .nan $3000 2024-02-29 +7 -0"""


def test_a_value_without_quotes_has_the_type_that_pyyaml_gives_it():
    mixes = ("".join(mix) for mix in itertools.product(["0", "7", "_", ".", ":5", "e+", "-"], repeat=3))
    for text in [*WORDS.split(), *(mix for mix in mixes if mix != "---")]:
        assert repr(typed(Unquoted(text))) == repr(yaml.safe_load(f"key: {text}")["key"]), text


def test_a_dump_reads_like_the_text_that_it_came_from():
    text = """\
        base: &base {rate: 1e-5, fast: on, word: "on", code: "007", none: , empty: "", nothing: {"<<": {}}}
        more: {<<: *base, 1: [1, "1", [no, {a: -3}]], lines: "a\\nb", odd: "#: 'x' é", neg: -0.5}
    """
    assert yaml.safe_load(dump_as_spelt(read_documents(text, "f")[0].data)) == yaml.safe_load(text)
