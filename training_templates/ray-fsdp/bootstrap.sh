#!/usr/bin/env bash
# Runs on every node before Ray starts. This one stops early if a package is missing.
set -euo pipefail

python common/check.py torch ray
