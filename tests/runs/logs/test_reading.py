"""Reading, searching and downloading give the same lines however the chunks are packed."""

import random
from itertools import islice

import pytest

from runs.logs import packing, search
from runs.logs.chunks import Block
from runs.logs.packing import pack
from runs.logs.search import Query
from runs.logs.store import Log, append_lines
from runs.logs.text import plain_log, without_colours
from runs.models import LogChunk, Replica
from runs.rows import insert_rows

WORDS = [
    "loss",
    "LOSS",
    "Größe",
    "ΟΔΟΣ",
    "a.*b",
    '"\\n',
    "\t",
    "\x1b[31m",
    "\x1b[0m",
    " ",
    "7",
    "KeyError: x ",
]


def append(run, replica, *batches):
    insert_rows([append_lines(run.tracking, replica, batch) for batch in batches])
    run.tracking.save()


def all_matches(log, query, limit):
    lines, cursor = [], 0
    while cursor < log.length:
        found = search.search(log, query, after=cursor, limit=limit)
        assert found.cursor > cursor and len(found.lines) <= limit
        lines, cursor = lines + found.lines, found.cursor
    return lines


@pytest.mark.parametrize("seed", range(3))
def test_log_agrees_with_a_plain_list(admitted_run, monkeypatch, seed):
    monkeypatch.setattr(packing, "FULL_LINES", 25)
    monkeypatch.setattr(packing, "_CHUNKS_PER_STEP", 9)
    monkeypatch.setattr(search, "SECONDS", seed % 2)
    chance, run, model = random.Random(seed), admitted_run(nodes=2), []
    replicas = list(Replica.objects.select_related("attempt"))

    def change():
        replica = chance.choice(replicas)
        texts = [
            "".join(chance.choices(WORDS, k=chance.randrange(4))) for _ in range(chance.choice([1, 1, 8]))
        ]
        lines = [(chance.randrange(2**63), text) for text in texts]
        model.extend(
            [(len(model) + at, time, 1, replica.name, text) for at, (time, text) in enumerate(lines, 1)]
        )
        append(run, replica, lines)
        if chance.random() < 0.2:
            pack(run.pk)

    def rows(lines):
        return [tuple(vars(line).values()) for line in lines]

    for _ in range(12):
        for _ in range(4):
            change()
        replica, at = chance.choice([None, "worker-0", "worker-1"]), chance.randint(1, len(model))
        log, kept = Log(run, replica=replica), [row for row in model if replica in (None, row[3])]
        forwards, backwards = log.after(at), log.before(at)
        ahead, behind = list(islice(forwards, 1)), list(islice(backwards, 1))
        change()  # under the readers' feet
        pack(run.pk)
        assert rows([*ahead, *forwards]) == [row for row in kept if row[0] > at]
        assert rows([*behind, *backwards]) == [row for row in kept if row[0] < at][::-1]
        file = "".join(f"{'' if replica else f'[{row[3]}] '}{row[4]}\n" for row in kept)
        assert b"".join(plain_log(log)).decode() == without_colours(file)
        text, limit = (
            chance.choice(["loss7", "SS", "GRÖ", "οδος", "a.*b", "\\n", "31m", "7 "]),
            chance.randint(3, 9),
        )
        for query, holds in {
            Query(text): lambda line, text=text: text.lower() in line.lower().replace("σ", "ς"),
            Query(text, match_case=True): lambda line, text=text: text in line,
            Query(errors=True): lambda line: "KeyError" in line,
        }.items():
            assert rows(all_matches(log, query, limit)) == [
                row for row in kept if holds(without_colours(row[4]))
            ]


def test_lines_logged_singly_end_up_in_few_chunks(admitted_run, later, sweep, get):
    run, replica = admitted_run(), Replica.objects.get()
    for _ in range(3):
        append(run, replica, *([(0, "a line")] for _ in range(packing.MOST_LOOSE)))
        sweep()
    append(run, replica, [(0, "the last")])
    sweep()
    assert LogChunk.objects.count() == 2
    later(minutes=10)
    sweep()
    assert (LogChunk.objects.count(), get(run, ".txt")) == (1, "a line\n" * 768 + "the last\n")


def test_search_unpacks_only_chunks_that_may_match(admitted_run, monkeypatch, get):
    monkeypatch.setattr(packing, "FULL_LINES", 100)
    run, replica = admitted_run(), Replica.objects.get()
    texts = [f"step {number} loss=0.{number}" for number in range(1, 3001)]
    texts[2049] = "saved a \x1b[1mCheck\x1b[0mpoint"
    texts[2500] = "CUDA error: device-side assert triggered"
    append(run, replica, *([(0, text) for text in texts[at : at + 100]] for at in range(0, 3000, 100)))
    pack(run.pk)
    opened, numbers_in = [], Query.numbers_in

    def spy(query, block: Block):
        opened.append(block.first)
        return numbers_in(query, block)

    monkeypatch.setattr(Query, "numbers_in", spy)
    assert [line["number"] for line in get(run, "/search", q="checkpoint")["results"]] == [2050]
    assert [line["number"] for line in get(run, "/search", errors=True)["results"]] == [2501]
    assert (get(run, "/status")["first_error"], opened) == (2501, [2001, 2501])


def test_search_out_of_time_gives_its_progress(admitted_run, report, monkeypatch, get, api, viewer):
    monkeypatch.setattr(search, "SECONDS", 0)
    run = admitted_run()
    for lines in (["a", "b"], ["c", "needle"]):
        report(run, lines=lines)
    page = get(run, "/search", q="needle")
    assert (page["results"], page["cursor"], page["lines"]) == ([], 2, 4)
    page = api(viewer).get(page["next"]).json()
    assert ([line["text"] for line in page["results"]], page["next"]) == (["needle"], None)
    assert api(viewer).get(f"/api/v1/runs/{run.pk}/logs/search", {"q": "a\nb"}).status_code == 400


def test_line_opens_among_its_neighbours(admitted_run, report, get):
    report(run := admitted_run(), lines=[str(number) for number in range(1, 11)])
    assert [line["text"] for line in get(run, around=5, limit=3)["results"]] == ["4", "5", "6"]
    assert [line["text"] for line in get(run, around=99, limit=4)["results"]] == ["9", "10"]


def test_forged_line_end_shifts_no_number(admitted_run, report, get):
    report(run := admitted_run(), lines=["one\ntwo", "three"])
    assert [line["text"] for line in get(run)["results"]] == ["one two", "three"]


def test_appending_makes_no_query(admitted_run, django_assert_num_queries):
    tracking, replica = admitted_run().tracking, Replica.objects.select_related("attempt").get()
    with django_assert_num_queries(0):
        assert append_lines(tracking, replica, [(0, "fine"), (0, "Killed")]).first_error == 2
