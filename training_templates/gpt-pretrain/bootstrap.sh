#!/usr/bin/env bash
# Runs before each stage's command, and stops early if the environment lacks a package.
set -euo pipefail

python common/check.py torch transformers tokenizers zstandard
