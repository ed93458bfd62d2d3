#!/usr/bin/env bash
# Runs before the command. A starter notebook that the workspace has already is yours, and is left alone.
set -euo pipefail

python common/check.py jupyterlab ipykernel
workspace=${RUNYARD_MOUNT_WORKSPACE:?Mount a workspace at /workspace.}
if [[ ! -e $workspace/starter.ipynb && -w $workspace ]]; then
  # Writable by all, as an upload is, since the next image may run as another user.
  install -m 666 starter.ipynb "$workspace/"
fi
