"""`gangsched queues`"""

from typing import TYPE_CHECKING, Any

import click

from gangsched.cli.asking import asking_options, no_headers_option, show, show_notes, source_and_policy
from gangsched.cli.options import needless_all_namespaces
from gangsched.cli.server import server_from

if TYPE_CHECKING:
    from gangsched.explain.answers import QueueTree


@click.command(short_help="Show each queue's use against its guarantee and limit.")
@needless_all_namespaces
@no_headers_option
@asking_options
def queues(no_headers: bool, output: str | None, **flags: Any) -> None:
    """Show the tree of queues, with what each uses against its guarantee and its limit.

    A queue's figures include those below it. Only -o wide shows the resources that no quota names.
    """
    from gangsched.explain.explainer import Explainer

    source, policy = source_and_policy(flags)
    answer = (server_from(flags) or Explainer(source.observe(), policy)).queues()
    show(answer, output, lambda tree, wide: _as_text(tree, wide)[no_headers:])
    if output in (None, "wide"):
        flaws = [f"{each.name}: {each.message}" for each in answer.queues if each.reason != "Ready" and not output]
        show_notes(flaws + answer.notes)


def _as_text(tree: "QueueTree", wide: bool) -> list[str]:
    from gangsched.cli.text import table
    from gangsched.model.flavors import is_flavored, plain

    header = ["NAME", "STATE", "WEIGHT", "RUNNING", "WAITING", "RESOURCE", "USED", "GUARANTEED", "LIMIT", "BORROWED"]
    named = {use.resource for queue in tree.queues for use in queue.resources if use.guaranteed or use.limit}
    by_flavor = {plain(name) for name in named if is_flavored(name)}
    named |= {use.resource for queue in tree.queues for use in queue.resources if plain(use.resource) in by_flavor}
    rows: list[list[object]] = []
    for queue in tree.queues:
        first = ["  " * queue.depth + queue.name, queue.reason, f"{queue.weight:g}", queue.running, queue.waiting]
        uses = [use for use in queue.resources if wide or not named or use.resource in named]
        cells = [[use.resource, use.used, use.guaranteed, use.limit, use.borrowed] for use in uses] or [[None] * 5]
        rows.append([*first, *cells[0], *[queue.message] * wide])
        rows += [[*" " * len(first), *each, *" " * wide] for each in cells[1:]]
    return [line.rstrip() for line in table(header + ["MESSAGE"] * wide, rows, "STATE")] if rows else []
