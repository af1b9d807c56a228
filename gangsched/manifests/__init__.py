"""Translates Kubernetes JSON to the model and back. The engine never sees a raw dict."""
