"""The `runyard-server` command: Django's own, plus `up` and `sign-in-link`."""

import argparse
import os
import sys


def main() -> None:
    # The settings depend on --home, and Django loads them before it parses a command's options.
    early = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    early.add_argument("--home")
    if home := early.parse_known_args()[0].home:
        os.environ["RUNYARD_HOME"] = home
    os.environ["DJANGO_SETTINGS_MODULE"] = "runyard_server.settings"
    # numpy would start a thread per core for linear algebra, which the server never does.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    from django.core.management import execute_from_command_line

    execute_from_command_line(["runyard-server", *sys.argv[1:]])
