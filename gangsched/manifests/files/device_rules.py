"""Checks the objects of resource.k8s.io that a user wrote. In a cluster's objects, a fault affects only that object."""

import re
from typing import Any

from gangsched.manifests.devices.claims import ClaimManifest
from gangsched.manifests.devices.common import NotImplementedField
from gangsched.manifests.devices.requests import ClassManifest, TemplateManifest, strict_claim_spec, strict_class
from gangsched.manifests.devices.slices import SliceManifest, check_slice
from gangsched.manifests.files.objects import Manifest
from gangsched.manifests.resources import DEVICE_CLASSES


def check_written(manifest: Manifest, decoded: Any) -> None:
    try:
        match decoded:
            case SliceManifest():
                check_slice(decoded)
            case ClassManifest():
                strict_class(decoded)
            case ClaimManifest():
                strict_claim_spec(decoded.spec, "spec")
            case TemplateManifest():
                strict_claim_spec(decoded.spec.spec, "spec.spec")
    except ValueError as error:
        cause = str(error)
        path = re.findall(r"\w+", cause.split()[0].rstrip(":")) if cause.startswith("spec") else ["spec"]
        if isinstance(error, NotImplementedField):
            cause += f" is not in {DEVICE_CLASSES.api_version}, or gangsched does not implement it"
        raise manifest.error(cause, *(int(step) if step.isdecimal() else step for step in path)) from None
