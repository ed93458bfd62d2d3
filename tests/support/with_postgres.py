"""`python -m tests.support.with_postgres pytest …` runs the tests on a PostgreSQL of their own."""

import os
import signal
import subprocess
import sys

from tests.support.services import Postgres


def main(command):
    if not command:
        return __doc__
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that PostgreSQL is stopped then too
    with Postgres(durable=False) as postgres:
        return subprocess.call(
            command, env=os.environ | {"RUNYARD_TEST_DATABASE_URL": postgres.new_database()}
        )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
