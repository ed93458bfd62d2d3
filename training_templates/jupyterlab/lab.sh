#!/usr/bin/env bash
# Runyard gives Jupyter its port and token, by JUPYTER_PORT and JUPYTER_TOKEN.
set -euo pipefail

options=(
  --no-browser --allow-root --ip=127.0.0.1
  --ServerApp.root_dir="$RUNYARD_MOUNT_WORKSPACE"
  --ServerApp.port_retries=0 # on any other port, nobody could reach it
  # Otherwise it asks the internet for news, updates and extensions.
  --LabApp.news_url=None
  --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate
  --LabApp.extension_manager=readonly
)
exec python -m jupyterlab "${options[@]}"
