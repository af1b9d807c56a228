"""Tolerations, for the taints of nodes and of devices."""

import re

from msgspec import Struct

from gangsched.model.nodes import Taint

_INTEGER = re.compile("0|-?[1-9][0-9]{0,18}")


class Toleration(Struct, frozen=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in ("Gt", "Lt"):
            if not (_is_int64(taint.value) and _is_int64(self.value)):
                return False
            return int(taint.value) > int(self.value) if self.operator == "Gt" else int(taint.value) < int(self.value)
        return self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value)


def _is_int64(text: str) -> bool:
    """Kubernetes compares only numbers that have no plus sign and no leading zero."""
    return bool(_INTEGER.fullmatch(text)) and -(2**63) <= int(text) < 2**63
