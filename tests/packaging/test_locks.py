"""The image's locked dependencies."""

import re
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.packaging.helm import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


@pytest.mark.parametrize(
    ("lock", "wanted"), [("run", PROJECT["project"]["dependencies"]), ("build", PROJECT["build-system"]["requires"])]
)
def test_a_lock_pins_what_the_project_asks_for_and_names_no_index(lock, wanted):
    text = (ROOT / "locks" / f"{lock}.txt").read_text()
    assert "://" not in text
    entries = [line for line in text.replace("\\\n", "").splitlines() if not line.lstrip().startswith("#")]
    pins = [re.match(r"(\S+)==(\S+) .*--hash=sha256:", entry).groups() for entry in entries]
    for requirement in map(Requirement, wanted):
        versions = [version for name, version in pins if name == canonicalize_name(requirement.name)]
        assert versions and all(each in requirement.specifier for each in versions), f"run hack/lock for {requirement}"
