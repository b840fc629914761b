apiVersion: v2
name: ebb
description: A kube-scheduler that runs batch pods in the idle capacity of online services.
type: application
# `make dist` replaces both versions. `make image` tags its image dev as well, to match.
version: 0.1.0-dev
appVersion: dev
kubeVersion: ">=1.22.0-0"
home: https://github.com/ebb-scheduler/ebb
keywords: [scheduler, colocation, numa, preemption]
