name: jupyterlab
description: JupyterLab in your browser, on a workspace that outlives the run.
environment: scikit-learn # or any other, such as pytorch or nemo
pip: [jupyterlab==4.7.0, jupyter-server==2.21.3, ipykernel==7.4.0]
bootstrap: bash bootstrap.sh
command: bash lab.sh
resources: {cpus: 1}
mounts:
  - {workspace: notebooks, path: /workspace, create: true}
ports: [8888]
idle_limit: 1h
presets:
  quick:
    help: scikit-learn on one core.
  full:
    help: PyTorch with a GPU, which it holds until you stop it or it has been idle for an hour.
    environment: pytorch
    resources: {gpus: 1, cpus: 4, memory: 16Gi}
tags: [notebook]
panels:
  - {title: Loss, keys: [train/loss, test/loss]}
