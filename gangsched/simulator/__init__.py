"""The engine on a virtual clock: workloads in, figures out."""
