apiVersion: v2
name: runyard
description: A self-hosted platform to pick a training job, launch it on your GPUs and watch it learn
type: application
version: 0.1.0
appVersion: 0.1.0
# For admission policies, and the pause before a web pod stops.
kubeVersion: ">=1.30.0-0"
