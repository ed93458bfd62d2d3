import pytest

from jobstore.jobs.diffs import MAX_LINES_COMPARED

SPEC = "name: net  # keep it short\ncommand: bash run.sh\n"


def as_sent(text):
    return text.replace("\n", "\r\n")


@pytest.fixture
def browser(browser_of, member):
    return browser_of(member)


def test_saving_the_spec_keeps_job_yaml_in_step_and_unchanged_makes_no_version(saved, browser, code_of):
    job = saved(SPEC).job
    page = f"{job.get_absolute_url()}/edit"
    assert SPEC in browser.get(page).text

    browser.post(page, {"base": 1, "text": as_sent(SPEC)})
    assert job.versions.count() == 1
    browser.post(f"{page}?file=job.yaml", {"base": 1, "text": as_sent(SPEC + "nodes: 2\n")})
    assert job.versions.get(number=2).spec.nodes == 2
    assert code_of(job.pk) == {"job.yaml": f"{SPEC}nodes: 2\n".encode()}


def test_job_yaml_that_is_not_the_spec_is_only_a_file(saved, browser, code_of):
    job = saved(SPEC, {"job.yaml": b"command: other\n"}).job
    assert "only a file of the code" in browser.get(f"{job.get_absolute_url()}?file=job.yaml").text

    browser.post(f"{job.get_absolute_url()}/edit", {"text": "command: new"})
    assert code_of(job.pk) == {"job.yaml": b"command: other\n"}


def test_mistake_names_its_line_and_a_late_save_is_caught_and_neither_loses_text(saved, browser):
    job = saved(SPEC).job
    page = f"{job.get_absolute_url()}/edit"
    wrong = browser.post(page, {"base": 1, "text": as_sent(SPEC + "nodse: 2\n")})
    assert (wrong.status_code, "Line 3: nodse" in wrong.text, "nodse: 2" in wrong.text) == (400, True, True)

    saved(SPEC + "nodes: 3\n")
    late = browser.post(page, {"base": 1, "text": "command: typed"})
    assert (late.status_code, job.versions.count()) == (409, 2)
    assert "command: typed" in late.text and 'name="base" value="2"' in late.text


@pytest.mark.parametrize(
    ("stored", "changed"),
    [
        (b"a\nb\n", b"a\nnew\nb\n"),
        (b"\xef\xbb\xbfa\r\nb\r\n", b"\xef\xbb\xbfa\r\nnew\r\nb\r\n"),
        (b"a\r\nb\n", b"a\r\nnew\nb\n"),
    ],
)
def test_file_keeps_its_line_ends_and_executable_bit(saved, browser, code_of, stored, changed):
    job = saved(SPEC, {"run.sh": stored}).job
    page = f"{job.get_absolute_url()}/edit?file=run.sh"

    browser.post(page, {"base": 1, "text": "a\r\nb\r\n"})
    assert job.versions.count() == 1
    browser.post(page, {"base": 1, "text": "a\r\nnew\r\nb\r\n"})
    assert code_of(job.pk)["run.sh"] == changed
    assert job.versions.get(number=2).files[1].executable


def test_files_are_added_and_deleted_within_the_limits(saved, browser, code_of):
    job = saved(SPEC, {"old.py": b"x", "latin.txt": b"caf\xe9"}).job
    page = f"{job.get_absolute_url()}/edit?file="
    for path, text, cause in [
        ("old.py", "", "already has this file"),
        ("../up.py", "", "not a plain relative path"),
        ("old.py/inner.py", "", "both a file and a folder"),
        ("big.txt", "x" * (256 * 1024 + 1), "at most 256 KiB"),
    ]:
        refusal = browser.post(page, {"path": path, "text": text})
        assert refusal.status_code == 400 and cause in refusal.text
    assert browser.post(f"{page}latin.txt", {"text": "caf"}).status_code == 400

    browser.post(page, {"path": "src/new.py", "text": "a\r\n"})
    browser.post(f"{job.get_absolute_url()}/delete-file", {"file": "old.py", "base": 2})
    assert code_of(job.pk) == {"job.yaml": SPEC.encode(), "latin.txt": b"caf\xe9", "src/new.py": b"a\n"}


def test_diff_shows_small_changes_and_only_names_large_or_binary_ones(saved, api, member, browser):
    long = b"".join(b"%d\n" % number for number in range(3 * MAX_LINES_COMPARED))
    job = saved(SPEC, {"long": long, "redone": long, "weights": b"\0", "dos": b"a\n"}).job
    changed = {"long": long.replace(b"\n4000\n", b"\n<b>\n"), "redone": long[::-1], "weights": b"\0\0"}
    saved(SPEC + "nodes: 2\n", {**changed, "dos": b"a\r\n"})

    diff = api(member).get(f"/api/v1/jobs/{job.pk}/diff?old=1&new=2").json()

    assert diff["spec"][-1] == "+nodes: 2"
    assert {file["path"]: file["note"] or file["lines"][::4] for file in diff["files"]} == {
        "dos": "Only its line ends differ.",
        "long": ["@@ -3998,7 +3998,7 @@", "-4000", " 4003"],
        "redone": "The changes span more than 2,000 lines.",
        "weights": "Not text: 1 bytes, then 2 bytes.",
    }
    assert "+&lt;b&gt;" in browser.get(f"{job.get_absolute_url()}?tab=diff").text
