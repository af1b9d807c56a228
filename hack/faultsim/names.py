"""The names that the simulated cluster uses, and what the checker calls them."""

from gangsched.model.quantities import CLASS_RESOURCE, Amounts, freeze

GPU, DEVICE_CLASS, DRIVER = "nvidia.com/gpu", "accelerator", "accelerator.example.com"
GANG, RACK, TEAM = "example.com/gang", "example.com/rack", "example.com/team"
HOST = "kubernetes.io/hostname"
FLAVORS = ("a100", "h100")

_IN_FULL = {"cpu": "cpu", "gpu": GPU, "device": CLASS_RESOURCE + DEVICE_CLASS}
_IN_FULL |= {f"gpu:{flavor}": f"{GPU}:{flavor}" for flavor in FLAVORS}
_IN_SHORT = {full: short for short, full in _IN_FULL.items()}


def in_full(amounts: dict[str, int], **others: int) -> Amounts:
    return freeze({_IN_FULL[name]: amount for name, amount in amounts.items()} | others)


def in_short(amounts: Amounts) -> dict[str, int]:
    return {_IN_SHORT[name]: amount for name, amount in amounts if name in _IN_SHORT}
