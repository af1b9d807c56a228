"""The model of Kubernetes: the API server, the kubelets and the controllers."""
