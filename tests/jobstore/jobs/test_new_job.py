import gzip
import io
import random
import tarfile
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from accounts.actions.secrets import reveal_secrets
from accounts.errors import Refused
from jobstore.jobs.archives import MAX_ENTRIES, MAX_UNPACKED_BYTES, unpacked
from jobstore.models import Job
from storage.models import Blob

NEW = "/p/acme/vision/jobs/new"
SECRET = "correct-horse-battery"
SKYPILOT = f"name: sky\nworkdir: .\nenvs:\n  HF_TOKEN: {SECRET}\nrun: python train.py\nfile_mounts: {{}}\n"
CODE = {"job.yaml": b"\xef\xbb\xbfcommand: bash run.sh\r\n", "run.sh": b"true\n", "données/é.py": b""}


def zipped(files, method=zipfile.ZIP_DEFLATED, mode=0o100644):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (mode | 0o111 * path.endswith(".sh")) << 16
            archive.writestr(entry, content, method)
    return packed.getvalue()


def header(path, **fields):
    entry = tarfile.TarInfo(path)
    for name, value in fields.items():
        setattr(entry, name, value)
    return entry.tobuf()


def tarred(files):
    return b"".join(
        header(path, size=len(content), mode=0o755 if path.endswith(".sh") else 0o644)
        + content
        + bytes(-len(content) % 512)
        for path, content in files.items()
    ) + bytes(1024)


def under(prefix, files):
    return {prefix + path: content for path, content in files.items()}


@pytest.fixture
def upload(api, member):
    def send(content, **fields):
        body = {"archive": SimpleUploadedFile("my net.tar.gz", content), **fields}
        return api(member).post("/api/v1/jobs", body, format="multipart")

    return send


@pytest.mark.parametrize(
    "archive",
    [
        zipped(CODE),
        zipped({**under("net/", CODE), "__MACOSX/net/._run.sh": b"x", ".DS_Store": b"x"}),
        zipped({f"net\\{path}".replace("/", "\\"): content for path, content in CODE.items()}),
        tarred(under("./", CODE)),
        gzip.compress(tarred({**under("net/", CODE), "._net": b"x"})),
    ],
    ids=["zip", "macOS zip", "Windows zip", "tar", "macOS tar.gz"],
)
def test_archives_as_people_pack_them_give_the_same_job(upload, code_of, archive):
    job = upload(archive).json()

    assert (job["name"], job["warnings"], code_of(job["id"])) == ("my net", [], CODE)
    assert [file.path for file in Job.objects.get().versions.get().files if file.executable] == ["run.sh"]


HOSTILE = {
    "leads out": [zipped({"../x": b""}), zipped({"C:\\x": b""}), tarred({"/etc/x": b""})],
    "is a link": [
        zipped({"x": b"y"}, mode=0o120777),
        header("x", type=tarfile.SYMTYPE, linkname="y"),
        header("x", type=tarfile.LNKTYPE, linkname="y"),
    ],
    "not a plain file": [header("x", type=tarfile.FIFOTYPE)],
    "unpacks to too much": [gzip.compress(header("x", size=MAX_UNPACKED_BYTES + 1))],
    "too many entries": [
        header("x", type=tarfile.DIRTYPE) * (MAX_ENTRIES + 1),
        gzip.compress(header("x", type=tarfile.XHDTYPE, size=2**30) + bytes(13 * 2**20), 1),
    ],
    "than Deflate": [zipped({"x": b""}, zipfile.ZIP_BZIP2)],
    "both a file and a folder": [zipped({"x": b"", "x/y": b""})],
    "not a whole": [b"text", zipped(CODE)[:-30], gzip.compress(tarred(CODE))[:-60]],
    "No job file": [zipped({"train.py": b"", "config.yaml": b"rate: 0.1"})],
    "job.yaml:1: comand": [zipped({"job.yaml": b"comand: x"})],
    "several job files": [zipped({"a.yaml": b"command: a", "b.yaml": b"command: b"})],
}


@pytest.mark.parametrize("cause", HOSTILE)
def test_bad_archive_is_refused_with_its_cause_and_stores_nothing(upload, cause):
    for archive in HOSTILE[cause]:
        refusal = upload(archive)
        assert refusal.status_code in (400, 413) and cause in refusal.text, refusal.text
    assert not Job.objects.exists() and not Blob.objects.exists()


def test_no_damage_makes_the_archive_reader_crash():
    rng, refused = random.Random(1), 0
    for whole in [zipped(CODE), tarred(CODE), gzip.compress(tarred(CODE), mtime=0)] * 300:
        damaged = bytearray(whole)
        for _ in range(rng.randint(1, 4)):
            damaged[rng.randrange(len(damaged))] = rng.choice([0, 255, rng.randrange(256)])
        try:
            with unpacked(io.BytesIO(damaged)):
                pass
        except Refused:
            refused += 1
    assert 0 < refused < 900


def test_archives_job_file_is_found_by_content_and_stored_without_its_secret(upload, code_of, project):
    job = upload(zipped({"task.yml": SKYPILOT, "config.yaml": "rate: 0.1", "train.py": ""})).json()

    assert code_of(job["id"])["task.yml"] == SKYPILOT.replace(SECRET, "<secret>").encode()
    assert reveal_secrets(project, ["HF_TOKEN"]) == {"HF_TOKEN": SECRET}


def test_code_is_the_folder_that_the_job_file_names(upload, code_of):
    job = upload(zipped({"job.yaml": "code: src\ncommand: x", "src/a.py": "a", "notes.md": ""})).json()

    assert code_of(job["id"]) == {"a.py": b"a"}
    assert job["warnings"] == ["Left out, since they lie outside the job's code: notes.md."]


@pytest.mark.parametrize("headers", [{}, {"HX-Request": "true"}])
def test_pasted_secret_is_in_no_later_page(browser_of, member, project, headers):
    browser, page = browser_of(member), f"{NEW}?from=paste"
    wrong = browser.post(page, {"job_file": f"{SKYPILOT}num_nodes: many"}, headers=headers)
    checked = browser.post(page, {"job_file": SKYPILOT, "check": "1"}, headers=headers)
    assert "Line 7: num_nodes" in wrong.text and "Read as skypilot" in checked.text
    assert not Job.objects.exists()

    browser.post(page, {"job_file": SKYPILOT, "command": "python other.py"}, headers=headers)

    job = Job.objects.get(name="sky")
    later = [browser.get(job.get_absolute_url() + end) for end in ("", "/edit", "/launch")]
    assert "python other.py" in later[0].text and "HF_TOKEN" in later[0].text
    assert not [reply for reply in (wrong, checked, *later) if SECRET in reply.text]
    assert reveal_secrets(project, ["HF_TOKEN"]) == {"HF_TOKEN": SECRET}


def test_form_makes_a_job_and_puts_a_mistake_beside_its_field(browser_of, member):
    browser, fields = browser_of(member), {"name": "net", "command": "a\r\nb", "gpus": "0.5"}
    assert list(browser.post(NEW, {**fields, "memory": "lots"}).context["form"].errors) == ["memory"]

    browser.post(NEW, fields)

    spec = Job.objects.get().versions.get().spec
    assert spec.to_data() == {"name": "net", "command": "a\nb", "resources": {"gpus": 0.5}}
    assert list(browser.post(NEW, fields).context["form"].errors) == ["name"]
