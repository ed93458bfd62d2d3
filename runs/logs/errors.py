"""Which lines tell of an error."""

import re

# "error: 0.25" reports a metric.
_FIGURE = rb"[ \t]*(?:[-+]?[\d.]{1,30}(?:e[-+]?\d+)?%?|nan)(?:$| ?[,;|)]| - | +\w{1,60} ?[:=])"
_MESSAGE = rb":(?!:|$|" + _FIGURE + rb")"
# Each begins with a literal, which `re` seeks many times faster than it tries alternatives. So those with
# the same first letter are joined, and what comes before that letter is in a look-behind.
_SIGNS = {
    b"T": [rb"raceback \(most recent call last\)"],
    b"E": [
        rb"(?<=[A-Za-z]E)(?:rror|xception)" + _MESSAGE,
        rb"(?<=^MemoryE)rror$",
        rb"(?<![\w=/-]E)RROR(?![\w=]| RATE|:" + _FIGURE + rb")",
        rb"(?:(?<=^E)|(?<=[:\]] E))(?:rror|xception)" + _MESSAGE,
        rb"xception in thread",
        rb"(?<![^\n\[ :]E)\d{3,4} \d\d:\d\d:\d\d",  # as glog and PyTorch begin a line
    ],
    b"rror": [
        rb"(?:(?<=^error)|(?<=: error)|(?<=[Ff]atal error)|(?<=Python error))" + _MESSAGE,
        rb"(?:(?<=CUDA error)|(?<=NCCL error)|(?<=HIP error)|(?<=cuDNN error)|(?<=Bus error))\b",
    ],
    b"C": [
        rb"(?<![\w=]C)RITICAL(?![\w=])",
        rb"UDA(?: out of memory|_ERROR_)",
        rb"U(?:BLAS|DNN)_STATUS_(?!SUCCESS)",
        rb"(?<=NC)CL WARN (?:Cuda failure|Error|[^\n]{0,100}?failed)",
    ],
    b"FATAL": [rb"(?<![\w=]FATAL)(?![\w=])"],
    b"Killed": [rb"(?<=^Killed)$", rb"(?<=\d Killed)  ", rb"(?<=OOMKilled)", rb" process \d"],
    b"Segmentation fault": [b""],
    rb"\(core dumped\)": [b""],
    b": command not found": [b"$"],
}
_PATTERNS = [re.compile(b"%s(?:%s)" % (start, b"|".join(rests)), re.M) for start, rests in _SIGNS.items()]


def first_error(plain: bytes, start: int = 0) -> int:
    """An offset within the first such line from `start` on, or -1. `plain` is lines without colours."""
    found, end = -1, len(plain)
    for pattern in _PATTERNS:
        if match := pattern.search(plain, start, end):
            found = match.start()
            end = max(start, plain.rfind(b"\n", start, found) + 1)
    return found
