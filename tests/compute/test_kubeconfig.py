"""Kubeconfigs as people paste them."""

import base64
import json
import textwrap

import pytest
from ruamel.yaml import YAML

from accounts.errors import Refused
from compute.backends.kubernetes.kubeconfig import self_contained

PEM = b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
DATA = base64.b64encode(PEM).decode()
AUTHORITY, TOKEN = f"certificate-authority-data: {DATA}", "token: lab-token"
PASTED = f"""\
apiVersion: v1
kind: Config
current-context: lab
clusters:
- name: cloud
  cluster: {{server: "https://cloud.example.com"}}
- name: lab
  cluster:
    server: https://lab.example.com:6443
    {AUTHORITY}
contexts:
- name: cloud
  context: {{cluster: cloud, user: cloud}}
- name: lab
  context: {{cluster: lab, user: lab, namespace: default}}
users:
- name: cloud
  user: {{token: cloud-token}}
- name: lab
  user:
    {TOKEN}
"""
EXEC = "exec: {command: aws, args: [eks, get-token]}"
AS_DATA = YAML(typ="safe").load(PASTED)


def kept(text):
    config = json.loads(self_contained(text))
    (cluster,), (user,) = config["clusters"], config["users"]
    return cluster["cluster"], user["user"]


SAME = {
    "clean": PASTED,
    "CRLF": PASTED.replace("\n", "\r\n"),
    "BOM": f"\ufeff{PASTED}",
    "indented": textwrap.indent(PASTED, "    "),
    "JSON": json.dumps(AS_DATA),
    "JSON with tabs, CRLF and a BOM": "\ufeff" + json.dumps(AS_DATA, indent="\t").replace("\n", "\r\n"),
    "slash after the server": PASTED.replace(":6443", ":6443/"),
    "token as a block": PASTED.replace(TOKEN, "token: |\n      lab-token"),
    "wrapped Base64": PASTED.replace(DATA, f"{DATA[:40]}\n      {DATA[40:]}"),
    "exec beside a token": PASTED.replace(TOKEN, f"{TOKEN}\n    {EXEC}"),
    "file beside its data": PASTED.replace(AUTHORITY, f"{AUTHORITY}\n    certificate-authority: /no/ca.crt"),
    "empty values": PASTED.replace(TOKEN, f'{TOKEN}\n    client-key: ""\n    client-key-data: null'),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_only_the_current_contexts_address_and_credentials_are_kept(text):
    cluster = {"server": "https://lab.example.com:6443", "certificate-authority-data": DATA}
    assert kept(text) == (cluster, {"token": "lab-token"})


def test_lone_context_need_not_be_current():
    lone = {**AS_DATA, "current-context": "", "contexts": AS_DATA["contexts"][:1]}
    assert kept(json.dumps(lone))[1] == {"token": "cloud-token"}


def test_files_on_the_servers_machine_are_taken_inside(tmp_path):
    (tmp_path / "client.pem").write_bytes(PEM)
    files = f"client-certificate: {tmp_path}/client.pem\n    client-key: {tmp_path}/client.pem"
    assert kept(PASTED.replace(TOKEN, files))[1] == {"client-certificate-data": DATA, "client-key-data": DATA}


REFUSED = [
    (PASTED.replace("current-context: lab", ""), "several contexts and no current-context"),
    (PASTED.replace("current-context: lab", "current-context: gone"), "no context named 'gone'"),
    (PASTED.replace("user: lab", "user: gone"), "no user named 'gone'"),
    (PASTED.replace(TOKEN, EXEC), "signs in by exec"),
    (PASTED.replace(TOKEN, f'token: ""\n    {EXEC}'), "signs in by exec"),
    (PASTED.replace(TOKEN, "tokenFile: /run/token"), "signs in by tokenFile"),
    (PASTED.replace(TOKEN, ""), "has no credentials"),
    (PASTED.replace(TOKEN, f"client-certificate-data: {DATA}"), "not both"),
    (PASTED.replace("lab-token", "REDACTED"), "placeholder REDACTED"),
    (PASTED.replace(DATA, "DATA+OMITTED"), "placeholder DATA+OMITTED"),
    (PASTED.replace(DATA, DATA[:40]), "not a whole PEM file"),
    (PASTED.replace(DATA, "é"), "not a whole PEM file"),
    (PASTED.replace("lab-token", "lab\n      token"), "token holds a space"),
    (PASTED.replace("lab-token", "“lab-token”"), "beyond ASCII"),
    (PASTED.replace("lab-token", "[a, b]"), "token is not text"),
    (PASTED.replace(AUTHORITY, r"certificate-authority: C:\Users\me\ca.crt"), r"at C:\Users\me\ca.crt"),
    (
        PASTED.replace(AUTHORITY, "certificate-authority: ca.crt"),
        "cannot read a certificate or key at ca.crt",
    ),
    (PASTED.replace(AUTHORITY, 'insecure-skip-tls-verify: "false"'), "without quotes"),
    (PASTED.replace("https://lab", "http://lab"), "not an https address"),
    (PASTED.replace(":6443", ":port"), "not an https address"),
    (PASTED.replace("kind: Config", "kind: Config\n  stray: 1"), "not valid YAML (line 3)"),
    ("~/.kube/config", "not a kubeconfig"),
    (base64.b64encode(PASTED.encode()).decode(), "not a kubeconfig"),
    ("", "not a kubeconfig"),
    ("\0\1", "not valid YAML"),
    ("[" * 1000, "not a kubeconfig"),
    ("a: b\n" * 200_000, "at most 512 KiB"),
]


@pytest.mark.parametrize(("text", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_unusable_kubeconfig_is_refused_with_its_cause(text, cause):
    with pytest.raises(Refused) as refusal:
        self_contained(text)
    (problem,) = refusal.value.problems
    assert cause in problem.message
    assert (problem.field, "lab-token" in str(problem)) == ("kubeconfig", False)
