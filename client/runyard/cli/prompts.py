"""Questions go to standard error. Answers come from the terminal, or from a pipe."""

import getpass
import select
import sys

from runyard.cli.errors import Failure
from runyard.cli.terminal import escaped, note

# A CI job's standard input is often a pipe that stays open and says nothing.
PIPE_SECONDS = 3


def ask(question: str, *, unanswered: str, hidden: bool = False) -> str:
    if sys.stdin is None:
        raise Failure(unanswered)
    at_terminal = sys.stdin.isatty()
    prompt = f"{escaped(question)} "
    try:
        if hidden and at_terminal:
            return getpass.getpass(prompt, sys.stderr).strip()
        print(prompt, end="", file=sys.stderr, flush=True)
        if not select.select([sys.stdin], [], [], None if at_terminal else PIPE_SECONDS)[0]:
            raise EOFError
        # Unbuffered, so that the next question's `select` still sees the next answer.
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as answers:
            answer = answers.readline(4096)
        if not answer:
            raise EOFError
    except EOFError:
        note()
        raise Failure(unanswered) from None
    except KeyboardInterrupt:
        note()
        raise
    if not at_terminal:
        note()
    return answer.decode("utf-8-sig", errors="replace").strip()
