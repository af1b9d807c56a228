"""`gangsched snapshot`"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from gangsched.cli.options import needless_all_namespaces
from gangsched.cli.source import Source, source_options
from gangsched.cli.text import write
from gangsched.model.errors import UserError
from gangsched.model.text import printable


@click.command(short_help="Save what scheduling needs of a cluster.")
@click.argument("file", type=click.Path(dir_okay=False, readable=False, allow_dash=True), default="-")
@click.option(
    "-o",
    "--output",
    type=click.Choice(["json", "yaml"]),
    help="JSON is far faster to read.  [default: yaml if FILE ends in .yaml or .yml, else json]",
)
@click.option("-n", "--namespace", metavar="NAME", help="Where to look for what you may not list in all namespaces.")
@needless_all_namespaces
@source_options
def snapshot(file: str, output: str | None, **flags: Any) -> None:
    """Save what scheduling needs of a cluster, for other commands to read with --snapshot.

    It holds no environment variables, commands, images or unrelated annotations. FILE is standard output unless
    given, and is packed if it ends in .gz.

    \b
    Save a cluster:   gangsched snapshot cluster.json.gz
    Strip a dump:     gangsched snapshot --snapshot dump.yaml cluster.json
    """
    from gangsched.manifests.observing.snapshots import write_snapshot

    if file != "-":
        _check_target(Path(file), flags["snapshots"])
    capture = Source.from_flags(flags).capture()
    name = file.lower()
    as_yaml = output == "yaml" if output else name.removesuffix(".gz").endswith((".yaml", ".yml"))
    try:
        _save(write_snapshot(capture, as_yaml), file, packed=name.endswith(".gz"))
    except BrokenPipeError:
        raise  # click ends quietly.
    except OSError as error:
        raise UserError(f"{file}: {error.strerror}") from None
    for gap in capture.gaps:
        click.echo(f"gangsched: the snapshot is not whole: {printable(gap.cause)}", err=True)


def _check_target(target: Path, inputs: Iterable[str]) -> None:
    from gangsched.manifests.files.objects import files_at

    if not target.parent.is_dir():
        raise click.UsageError(f"The folder of {target} does not exist.")
    read = [Path(file) for path in inputs for file in files_at(path)]
    if target.exists() and any(each.exists() and each.samefile(target) for each in read):
        raise click.UsageError(f"{target} is also an input, and would be overwritten.")


def _save(chunks: Iterable[bytes], file: str, packed: bool) -> None:
    import gzip
    import tempfile

    data = b"".join(chunks)
    if packed:
        data = gzip.compress(data, compresslevel=6)
    target = Path(file)
    if file == "-":
        write(data)
    elif target.exists() and not target.is_file():  # A pipe or a device must not be replaced.
        target.write_bytes(data)
    else:
        target = target.resolve()
        with tempfile.TemporaryDirectory(prefix=".snapshot-", dir=target.parent) as folder:
            draft = Path(folder, target.name)
            draft.write_bytes(data)
            draft.replace(target)
