import sys

import pytest
import yaml

from gangsched.cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Returns the exit status, the output and the errors. `cluster` and `file` are lists of manifests."""

    def run(*words, cluster=None, file=None):
        for flag, manifests in (("--snapshot", cluster), ("-f", file)):
            if manifests is not None:
                path = tmp_path / f"{flag.strip('-')}.yaml"
                path.write_text(manifests if isinstance(manifests, str) else yaml.safe_dump_all(manifests))
                words += (flag, str(path))
        monkeypatch.setattr(sys, "argv", ["gangsched", *words])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, *capsys.readouterr()

    return run
