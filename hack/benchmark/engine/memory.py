"""How much memory an engine holds. The process's own size is too coarse, since the allocator keeps what was freed."""

import gc
import sys
from types import FunctionType, ModuleType

from msgspec import Struct
from msgspec.structs import astuple


def footprint(root: object) -> int:
    """The bytes of all that is reachable, but for code."""
    seen, found, size = {id(root)}, [root], 0
    for each in found:
        size += sys.getsizeof(each)
        # Some structs opt out of the collector, and a dict hides keys that are all strings from it.
        hidden = astuple(each) if isinstance(each, Struct) else each if isinstance(each, dict) else ()
        for other in (*gc.get_referents(each), *hidden):
            if id(other) not in seen and not isinstance(other, type | ModuleType | FunctionType):
                seen.add(id(other))
                found.append(other)
    return size
