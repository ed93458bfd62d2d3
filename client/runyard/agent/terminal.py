"""Just enough of a terminal that a progress bar is one live line and leaves only its final state.

A plainly printed row becomes a log line as soon as it ends. A row that was drawn over stays on the screen
a little longer, because nested bars step off a row and come back to it.
"""

from __future__ import annotations

import re

from runyard.agent.wire import MAX_LINE_CHARS

MAX_ROWS = 64
MAX_COLUMN_JUMP = 1024
MAX_COLOUR_CHARS = 256
MAX_SEQUENCE_CHARS = 4096
REDRAWN_HOLD = 0.5  # Seconds that a row waits for the cursor to come back,
REVISITED_HOLD = 2.0  # and once it has come back before.

COLOUR = re.compile(r"\x1b\[[0-9;:]*m")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")
_TOKEN = re.compile(
    r"(?P<text>[^\x00-\x08\x0a-\x1f\x7f-\x9f]+)"
    r"|\x1b\[(?P<arguments>[0-?]*)[ -/]*(?P<command>[@-~])"
    r"|(?P<unfinished>\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b]*|[ -/]*)\Z)"
    r"|\x1b[\]PX^_][^\x07\x1b]*\x07?"  # Titles, links and other strings.
    r"|\x1b[ -/]*[0-~]"
    r"|\x08+|."
)


class _Row:
    def __init__(self) -> None:
        self.text = ""
        self.colours: dict[int, str] = {}  # The sequences that stand before each column.
        self.hold = 0.0
        self.left_at = 0.0

    def write(self, column: int, text: str) -> None:
        end = column + len(text)
        if column < len(self.text):
            self._drop_colours(column, end if end < len(self.text) else end + 1)
        self.text = self.text[:column].ljust(column) + text + self.text[end:]

    def erase_from(self, column: int) -> None:
        self._drop_colours(column + 1 if column else 0, MAX_LINE_CHARS + 1)
        self.text = self.text[:column]

    def render(self) -> str:
        text = self.text.rstrip(" ") if self.hold else self.text  # Bars erase with spaces.
        pieces = []
        start = 0
        for column in sorted(self.colours):
            pieces += [text[start:column], self.colours[column]]
            start = column
        return "".join(pieces) + text[start:]

    def _drop_colours(self, start: int, end: int) -> None:
        self.colours = {column: codes for column, codes in self.colours.items() if not start <= column < end}


class Terminal:
    def __init__(self) -> None:
        self._finished: list[str] = []
        self._now = 0.0
        self._clear()

    def _clear(self) -> None:
        self._rows = [_Row()]
        self._row = 0
        self._column = 0
        self._returned = False  # The cursor went back, so what is written next is a redraw.
        self._colour = ""  # Sequences that wait for the text that they colour.
        self._unfinished = ""

    @property
    def live(self) -> str:
        """The lowest row with anything on it: of nested bars, the innermost."""
        return next((row.render() for row in reversed(self._rows) if row.text.strip()), "")

    @property
    def is_holding(self) -> bool:
        """Whether time alone will finish a line."""
        return self._row > 0

    def feed(self, text: str, now: float) -> list[str]:
        """Return the lines that this text, or the passing of time, has finished."""
        self._now = now
        *ended, rest = (self._unfinished + text).split("\n")
        blank = self._is_blank()
        for line in ended:
            if blank and _is_plain(line):
                self._finished.append(line.rstrip("\r"))
            else:
                self._interpret(line)
                self._line_feed()
                blank = self._is_blank()
        self._interpret(rest)
        while self._row > 0 and now - self._rows[0].left_at >= self._rows[0].hold:
            self._finish_rows(1)
        finished, self._finished = self._finished, []
        return finished

    def flush(self) -> list[str]:
        """Return all that is still on the screen, and start afresh."""
        self._place_colour()
        while len(self._rows) > self._row and not self._rows[-1].text.strip():
            self._rows.pop()
        lines = [row.render() for row in self._rows]
        self._clear()
        return lines

    def _is_blank(self) -> bool:
        row = self._rows[0]
        used = row.text or row.colours or row.hold or self._column or self._colour or self._returned
        return len(self._rows) == 1 and not used

    def _interpret(self, line: str) -> None:
        self._unfinished = ""
        for token in _TOKEN.finditer(line):
            sequence = token.group()
            if token.lastgroup == "text":
                self._write(sequence)
            elif token.lastgroup == "unfinished":
                self._unfinished = sequence[:MAX_SEQUENCE_CHARS]
            elif COLOUR.fullmatch(sequence):
                self._add_colour(sequence)
            elif token.lastgroup == "command":
                self._command(token.group("command"), token.group("arguments"))
            elif sequence == "\r":
                self._move_to_column(0)
            elif sequence[0] == "\b":
                self._move_to_column(self._column - len(sequence))

    def _write(self, text: str) -> None:
        while text:
            if self._column == MAX_LINE_CHARS:
                self._line_feed()
            room = MAX_LINE_CHARS - self._column
            piece, text = text[:room], text[room:]
            row = self._rows[self._row]
            if self._returned:
                row.hold = row.hold or REDRAWN_HOLD
            row.write(self._column, piece)
            self._place_colour()
            self._column += len(piece)

    def _command(self, command: str, arguments: str) -> None:
        if arguments and not arguments.isdigit():
            return
        number = int(arguments[:6] or 0)
        count = max(number, 1)
        if command in "AF":
            self._move_up(min(count, MAX_ROWS - 1))
        elif command in "BE":
            self._move_down(min(count, len(self._rows) - 1 - self._row))
        elif command == "C":
            self._move_to_column(self._column + min(count, MAX_COLUMN_JUMP))
        elif command == "D":
            self._move_to_column(self._column - count)
        elif command == "G":
            self._move_to_column(min(count, MAX_COLUMN_JUMP) - 1)
        elif command == "K" and number == 1:
            self._rows[self._row].write(0, " " * min(self._column + 1, MAX_LINE_CHARS))
        elif command == "K":
            self._rows[self._row].erase_from(0 if number == 2 else self._column)
        elif command == "J" and number == 0:
            self._rows[self._row].erase_from(self._column)
            del self._rows[self._row + 1 :]
        if command in "EF":
            self._move_to_column(0)

    def _add_colour(self, sequence: str) -> None:
        if len(self._colour) + len(sequence) <= MAX_COLOUR_CHARS:
            self._colour += sequence
        elif len(sequence) <= MAX_COLOUR_CHARS:
            self._colour = sequence

    def _place_colour(self) -> None:
        if self._colour:
            self._rows[self._row].colours[self._column] = self._colour
            self._colour = ""

    def _move_to_column(self, column: int) -> None:
        self._place_colour()
        self._returned = self._returned or column <= self._column
        self._column = max(0, min(column, MAX_LINE_CHARS))

    def _move_up(self, count: int) -> None:
        self._place_colour()
        # Rows that are in the log already cannot be changed, so blank ones stand in for them.
        missing = max(0, min(count - self._row, MAX_ROWS - len(self._rows)))
        self._rows[:0] = [_Row() for _ in range(missing)]
        self._row = max(0, self._row - count)
        for row in self._rows[self._row : self._row + count]:
            row.hold = REVISITED_HOLD

    def _move_down(self, count: int) -> None:
        self._place_colour()
        for row in self._rows[self._row : self._row + count]:
            row.left_at = self._now
        self._row += count

    def _line_feed(self) -> None:
        row = self._rows[self._row]
        if row is self._rows[-1]:
            self._rows.append(_Row())
        self._move_down(1)
        self._column = 0
        self._returned = False
        if not row.hold and (row.text or self._row == 1):
            self._finish_rows(self._row)
        elif len(self._rows) > MAX_ROWS:
            self._finish_rows(1)

    def _finish_rows(self, count: int) -> None:
        self._finished += [row.render() for row in self._rows[:count]]
        del self._rows[:count]
        self._row -= count


def _is_plain(line: str) -> bool:
    if len(line) > MAX_LINE_CHARS:
        return False
    return line.isprintable() or not _CONTROL.search(COLOUR.sub(" ", line.rstrip("\r")))
