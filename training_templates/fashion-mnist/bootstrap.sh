#!/usr/bin/env bash
# Runs before the command. This one stops early if the environment lacks a package.
set -euo pipefail

python common/check.py torch numpy
