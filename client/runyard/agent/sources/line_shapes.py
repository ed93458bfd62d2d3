"""What one line of a log seems to say. No expression here takes more than linear time."""

from __future__ import annotations

import functools
import re

from runyard.agent.sources.steps import BATCHES, EPOCHS, STEPS, Place

_NUMBER = r"[-+]?(?:(?:\d{1,30}(?:\.\d{0,40})?|\.\d{1,40})(?:[eE][-+]?\d{1,3})?|(?i:nan|inf(?:inity)?))"
_GROUPED = r"[1-9]\d{0,2}(?:,\d{3}){1,5}(?:\.\d{1,9})?"
_WRAPPER = r"(?:(?:tensor|tf\.Tensor|Array|array|(?:np|numpy)\.(?:float|int)\d\d)\(\[?)"
_SPLITS = "train|training|val|valid|validation|eval|evaluation|test|testing|dev"
_QUALIFIERS = f"{_SPLITS}|avg|average|mean|best|total|final|running|learning|grad|lm|top-?[15]"

_PAIR = re.compile(
    rf"(?<![\w/.@?&*$%-])(?P<name>(?i:(?:{_QUALIFIERS}) ){{0,2}}[^\W\d][\w/.@-]{{0,79}})"
    r"(?P<separator> {0,8}[=:] {0,8}| {1,8})"
    rf"(?:{_WRAPPER}(?P<wrapped>{_NUMBER})(?!, ?[-\d])(?=\]?[,)])|(?P<plain>{_GROUPED}|{_NUMBER}))"
    r"(?![\w*]|[.:/-][\w*]|,[\d*]|/ ?\d)"
)
_DICT_TOKEN = re.compile(
    r"""(?P<quote>["'])(?P<name>[^"'\\]{1,100})(?P=quote) ?: ?"""
    rf"""(?:(?P<opens>\{{)|{_WRAPPER}(?P<wrapped>{_NUMBER})(?!, ?[-\d])(?=\]?[,)])"""
    rf"""|(?P<value_quote>["']?)(?P<plain>{_NUMBER})(?P=value_quote)(?= ?[,}}]))?"""
    r"""|"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?|(?P<bracket>[][{}])"""
)
_DICT_START = re.compile(r"""\{ ?["']""")
_COUNTER = re.compile(
    r"(?<![\w.@?&*$-])(?:(?P<epoch>epoch)|(?P<batch>batch(?:[_ ]idx)?)"
    r"|(?:(?:global|train|training)[_ /]){0,2}(?:step|iter|iteration|update))"
    r"[ :=#\[(]{1,12}(?P<number>\d{1,3}(?:,\d{3}){1,4}(?!\d)|\d{1,15})"
    r"(?: ?(?:/|of) {0,8}(?P<total>\d{1,15}))?"
    r"(?![\w*]|\.[\d*])",
    re.IGNORECASE,
)
_FRACTION = re.compile(r"\[ {0,12}(\d{1,15}) ?/ {0,12}(\d{1,15})(?![\d/])")
_BAR = re.compile(
    r"(?<![\d.])(?:\d{1,3}%\|[^|]{0,400}\| {0,9}(?P<done>[\d.]{1,15}\w?)/(?P<total>[\d.]{1,15}\w?)"
    r"|(?P<count>\d{1,15})[A-Za-z]{1,12}) \[\d\d?:\d\d[^,\]]{0,40}"
)
_KERAS = re.compile(r" *(\d{1,15})/(\d{1,15}|Unknown) (?:\[[=>.]+\] |[━ ]+ )?(?:- )?\d+s\b")
_KERAS_EPOCH = re.compile(r"Epoch (\d{1,9})/\d+ *")
_SPLIT_WORD = re.compile(rf"(?<![\w/.-])({_SPLITS})(?![\w/.=-])", re.IGNORECASE)
_HAS_SPLIT = re.compile(rf"(?<![a-z])(?:{_SPLITS})(?![a-z])", re.IGNORECASE)

_NOT_NEWS = re.compile(
    r"\s*(?:\++ |\$ |export |declare "
    r"|Collecting |Downloading |Requirement already |Using cached |Successfully )"
)
_NOT_NEWS_WITHIN = re.compile(
    r"Namespace\(|(?:Warning|Error|Exception): |(?<!\S)--[A-Za-z]|\.(?:py|sh) +[+~]{0,2}[\w.]{1,80}="
)
_URL = re.compile(r"://\S*")
_CALL = re.compile(r"(?<=\w)\((?=[^()=]{0,200}=)")
# Most lines of a flood fail here: a sign that is not a clock's, a fraction, or a bar's time.
_MAY_HOLD_NUMBERS = re.compile(r"=|:(?<!\d:)|:\D|\.\d|e-\d| nan| NaN| inf\b|\[\d\d?:")

_WORDS = re.compile(r"[A-Z]?[a-z]+1?|[A-Z]+1?(?![a-z])")
_METRIC_WORD = re.compile(
    "loss|losses|acc|acc1|accuracy|f1|auc|auroc|precision|recall|bleu|rouge1?|ppl|perplexity|r?mse|mae|mape"
    "|wer|cer|m?iou|map|dice|psnr|ssim|fid|nll|elbo|reward|score|top1|bpb|bpc"
)
_SETTING_WORD = re.compile(
    "weights?|coeff?|scale|thresh|threshold|type|fn|size|num|steps|every|interval|freq|patience|factor"
    "|lambda|alpha|beta|gamma|matmul|mixed|clip|device"
)
_NEVER = re.compile(
    "(?:local_|global_|node_)?rank|world_size|pid|port|seed|gpu|device|cuda|worker|node|line|lineno|level"
    "|code|exit_?code|status|errno|version|v_num|timestamp|ts|created|id|eta|info|debug|warning",
    re.IGNORECASE,
)
_DICT_COUNTERS = {
    **dict.fromkeys(("step", "_step", "global_step", "train/global_step", "iter", "iteration"), STEPS),
    **dict.fromkeys(("batch", "batch_idx"), BATCHES),
    "epoch": EPOCHS,
}


class Reading:
    def __init__(self, time_ms: int) -> None:
        self.place = Place(time_ms)
        self.values: dict[str, float] = {}
        self.is_dict = False
        self.bar: re.Match[str] | None = None

    @property
    def is_surely_news(self) -> bool:
        return self.place.unit == STEPS or any(map(is_metric_name, self.values))

    @property
    def description(self) -> str | None:
        """What stands before its bar."""
        return self.bar and self.bar.string[: self.bar.start()].strip()

    def count(self, unit: int, number: int, total: int = 0) -> None:
        if unit == EPOCHS:
            self.place.epoch = number
        if unit > self.place.unit or unit == self.place.unit == BATCHES:
            self.place.unit, self.place.number, self.place.total = unit, number, total


@functools.lru_cache(maxsize=4096)
def is_metric_name(name: str) -> bool:
    words = {word.lower() for word in _WORDS.findall(name.replace("mAP", "map").replace("IoU", "iou"))}
    return any(map(_METRIC_WORD.fullmatch, words)) and not any(map(_SETTING_WORD.fullmatch, words))


def keras_epoch(text: str) -> int | None:
    match = _KERAS_EPOCH.fullmatch(text)
    return int(match[1]) if match else None


def is_keras_end(text: str) -> bool | None:
    """Whether Keras's bar has reached its end, or None for another kind of line."""
    match = _KERAS.match(text)
    return match and match[1] == match[2] and " ETA: " not in text


def end_of_bar(text: str) -> int:
    """Where a tqdm bar ends, or 0. What the job prints next follows on the same line."""
    bar = _BAR.search(text) if "[" in text else None
    return text.find("]", bar.end()) + 1 if bar else 0


def read_line(text: str, time_ms: int) -> Reading | None:
    if not _MAY_HOLD_NUMBERS.search(text) or _NOT_NEWS.match(text):
        return None
    reading = Reading(time_ms)
    start = _DICT_START.search(text) if "{" in text else None
    text, rest = (text[: start.start()], text[start.start() :]) if start else (text, "")
    if _NOT_NEWS_WITHIN.search(text):
        return None
    text = _URL.sub("", text) if "://" in text else text
    if "[" in text and (bar := _BAR.search(text)):
        reading.bar, text = bar, f"{text[: bar.start()]} | {text[bar.end() :]}"
    _read_pairs(_read_counters(text, reading), reading)
    if reading.bar and (done := reading.bar["done"] or reading.bar["count"]).isdecimal():
        total = reading.bar["total"] or ""
        reading.count(BATCHES, int(done), int(total) if total.isdecimal() else 0)
    if rest:
        _read_dict(rest, reading)
    return reading


def _read_counters(text: str, reading: Reading) -> str:
    """Return the text without them."""

    def take(match: re.Match[str]) -> str:
        unit = EPOCHS if match["epoch"] else BATCHES if match["batch"] else STEPS
        reading.count(unit, int(match["number"].replace(",", "")), int(match["total"] or 0))
        return "|"

    text = _COUNTER.sub(take, text)
    if "[" in text:
        for done, total in _FRACTION.findall(text):
            reading.count(BATCHES, int(done), int(total))
    return text


def _read_pairs(text: str, reading: Reading) -> None:
    text = _without_arguments(text) if "(" in text else text
    splits = list(_SPLIT_WORD.finditer(text))
    split, whole_numbers = "", []
    for pair in _PAIR.finditer(text):
        name, separator, number = pair["name"], pair["separator"], pair["wrapped"] or pair["plain"]
        while splits and splits[0].start() <= pair.start():
            split = splits.pop(0)[1]
        is_metric, is_whole = is_metric_name(name), number.isdecimal()
        if _NEVER.fullmatch(name) or name.endswith(".py") or not name[-1].isalnum():
            continue
        if separator.isspace() and (is_whole or not (is_metric or name == "lr")):
            continue
        if separator == ":" and not is_metric and name != "lr":  # such as a host and its port
            continue
        if is_metric and split and not split.lower().startswith("train") and not _HAS_SPLIT.search(name):
            name = f"{split} {name}"
        reading.values[name] = float(number.replace(",", ""))
        if is_whole and "=" not in separator and not is_metric:
            whole_numbers.append(name)
    if not reading.is_surely_news:  # "Found: 12 files" is prose.
        for name in whole_numbers:
            reading.values.pop(name, None)


def _without_arguments(text: str) -> str:
    """Those of calls such as Linear(in_features=8). A tensor keeps its first, which is its value."""
    pieces, at = [], 0
    while call := _CALL.search(text, at):
        end = text.find(")", call.end()) + 1 or len(text)
        first = text[call.end() : end].partition(",")
        is_one_value = "=" not in first[0] and "=" in first[2].partition(",")[0]
        pieces += [text[at : call.end()], first[0] * is_one_value, ")"]
        at = end
    return "".join(pieces) + text[at:]


def _read_dict(text: str, reading: Reading) -> None:
    """JSON, or a dict as Python prints it. What stands in a list is left out."""
    reading.is_dict = True
    path: list[str | None] = []
    for token in _DICT_TOKEN.finditer(text):
        if token["opens"]:
            path.append(token["name"])
        elif token["bracket"] in ("{", "["):
            path.append(None if path else "")
        elif token["bracket"]:
            path.pop()
            if not path:
                return
        elif (number := token["wrapped"] or token["plain"]) and None not in path:
            name = token["name"]
            unit = _DICT_COUNTERS.get(name.lower())
            # Trainer's epoch is a fraction, though quoted it may look whole.
            if (
                unit
                and number.isdecimal()
                and len(number) < 16
                and not (unit == EPOCHS and token["value_quote"])
            ):
                reading.count(unit, int(number))
            elif not _NEVER.fullmatch(name) and not (name == "time" and float(number) > 1e9):
                reading.values["/".join([*filter(None, path), name])] = float(number)
