import pytest

from accounts.errors import Conflict


@pytest.fixture
def run(admitted_run, report):
    """Lines 1 to 30, in batches of five from two replicas in turn."""
    run = admitted_run(nodes=2)
    for batch in range(6):
        report(run, batch % 2, lines=[f"\x1b[1m{batch * 5 + line}\x1b[0m" for line in range(1, 6)])
    return run


@pytest.fixture
def read(api, viewer, run):
    client = api(viewer)
    return lambda **query: client.get(f"/api/v1/runs/{run.pk}/logs", query).json()


def numbers(page):
    assert all(line["text"] == f"\x1b[1m{line['number']}\x1b[0m" for line in page["results"])
    return [line["number"] for line in page["results"]]


def test_following_next_gives_each_line_once(api, viewer, read):
    pages = [read(limit=7)]
    while pages[-1]["next"]:
        pages.append(api(viewer).get(pages[-1]["next"]).json())
    assert [number for page in pages for number in numbers(page)] == list(range(1, 31))
    assert (len(pages), pages[-1]["cursor"], pages[-1]["ended"]) == (5, 30, False)


def test_tail_reads_backwards(read):
    assert (numbers(read(tail=3)), read(tail=3)["cursor"]) == ([28, 29, 30], 30)
    assert numbers(read(tail=4, before=8)) == [4, 5, 6, 7]
    assert numbers(read(tail=100, before=3)) == [1, 2]
    assert (numbers(read(tail=0)), read(tail=0)["cursor"]) == ([], 30)


def test_one_replicas_lines_keep_their_numbers(read):
    assert numbers(read(replica="worker-1", after=8, limit=4)) == [9, 10, 16, 17]
    assert read(replica="worker-0", after=25)["cursor"] == 30
    assert numbers(read(attempt=2)) == []


def test_download_is_plain_text_that_names_the_replicas(api, viewer, run):
    lines = api(viewer).get(f"/api/v1/runs/{run.pk}/logs.txt").getvalue().decode().splitlines()
    assert (len(lines), lines[4:6]) == (30, ["[worker-0] 5", "[worker-1] 6"])


def test_repeated_batch_is_stored_once_and_a_gap_is_refused(run, report, read):
    report(run, sequence=3, lines=["again"])
    with pytest.raises(Conflict):
        report(run, sequence=5, lines=["too soon"])
    assert read()["cursor"] == 30
