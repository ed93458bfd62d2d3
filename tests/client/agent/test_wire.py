import pytest

from runyard.agent.wire import MAX_BATCH_BYTES, MAX_LINE_CHARS, POINT_BYTES, encode_batch, split_batch

HEADER = {
    "seq": 1,
    "keys": ["损失"],
    "points": 1,
    "logs": [[5, "\x1b[32mé"]],
    "live": "50%",
    "events": [{"kind": "phase", "time": 5, "phase": "command"}],
}
COLUMNS = bytes(range(POINT_BYTES))


def test_batch_survives_the_round_trip():
    assert split_batch(encode_batch(HEADER, COLUMNS)) == (HEADER, COLUMNS)


def test_batch_cut_anywhere_is_malformed():
    body = encode_batch(HEADER, COLUMNS)
    for end in range(len(body)):
        with pytest.raises(ValueError, match="Malformed batch"):
            split_batch(body[:end])


@pytest.mark.parametrize(
    "change",
    [
        {"seq": 0},
        {"seq": True},
        {"seq": 2**63},
        {"points": 2},
        {"points": "1"},
        {"keys": "a"},
        {"keys": [""]},
        {"keys": ["a\n"]},
        {"keys": ["k" * 251]},
        {"logs": [["5", "a"]]},
        {"logs": [[5]]},
        {"logs": [[5, "\0"]]},
        {"logs": [[5, "x" * (MAX_LINE_CHARS + 1)]]},
        {"logs": [[5, ""]] * 5001},
        {"live": None},
        {"events": [{"kind": "phase"}]},
        {"events": [{"kind": "warning", "time": 1, "message": "\0"}]},
        {"padding": "x" * MAX_BATCH_BYTES},
    ],
)
def test_bad_header_is_malformed(change):
    with pytest.raises(ValueError, match="Malformed batch"):
        split_batch(encode_batch({**HEADER, **change}, COLUMNS))


@pytest.mark.parametrize(
    "header",
    [
        b"[]",
        b"\xff",
        b"[" * 100_000,
        b'{"seq":1,"keys":[],"points":0,"logs":[],"live":"\\ud800","events":[]}',
    ],
    ids=["no object", "no UTF-8", "nested too deep", "lone surrogate"],
)
def test_bad_json_is_malformed(header):
    with pytest.raises(ValueError, match="Malformed batch"):
        split_batch(len(header).to_bytes(4, "little") + header)
