title: JupyterLab
summary: Open a notebook in your browser, in any environment, on a workspace that outlives the run.
tab: train
category: general
framework: Jupyter
hardware: CPU or 1 GPU
common: [check.py]
