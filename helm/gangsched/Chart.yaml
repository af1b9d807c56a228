apiVersion: v2
name: gangsched
description: An all-or-nothing gang scheduler for Kubernetes
type: application
version: 0.1.0
appVersion: 0.1.0
# The suffix admits providers' versions, such as 1.31.2-gke.1, which count as pre-releases.
kubeVersion: ">=1.30.0-0"
keywords: [scheduler, gang-scheduling, batch, gpu]
