"""The CustomResourceDefinitions that ship with the package."""

from importlib.resources import files


def crd_text(coscheduling: bool = False) -> str:
    """Returns our CRDs as YAML, and on request a stand-in for coscheduling's PodGroup as well."""
    folder = files(__package__) / "definitions"
    names = [
        "podgroups.yaml",
        "gangqueues.yaml",
        "gangbookings.yaml",
        "gangusages.yaml",
        "gangschedulers.yaml",
        *(["coscheduling.yaml"] if coscheduling else []),
    ]
    return "---\n".join((folder / name).read_text(encoding="utf-8") for name in names)
