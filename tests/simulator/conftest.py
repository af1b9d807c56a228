import json

import pytest
from click.testing import CliRunner

from gangsched.cli.simulate import simulate


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file in the folder where the command runs, and returns its name."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write


@pytest.fixture
def invoke():
    return lambda *arguments, stdin=None: CliRunner().invoke(simulate, arguments, stdin, catch_exceptions=False)


@pytest.fixture
def figures(invoke):
    def figures(*arguments, stdin=None):
        result = invoke(*arguments, "-o", "json", stdin=stdin)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    return figures
