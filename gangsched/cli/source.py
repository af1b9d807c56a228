"""Where a command learns about a cluster: from its API server, or from files."""

import gc
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from gangsched.cli.options import F, cluster_options, take_overrides
from gangsched.client.overrides import NO_OVERRIDES, Overrides

if TYPE_CHECKING:
    from gangsched.manifests.observing.observation import Observation
    from gangsched.manifests.observing.observed_objects import Capture
    from gangsched.model.queues import GangQueue


def source_options(command: F) -> F:
    """Their values go to `Source.from_flags`."""
    command = click.option(
        "--snapshot",
        "snapshots",
        type=click.Path(allow_dash=True, readable=False),
        metavar="FILE",
        multiple=True,
        help="Read this in place of a cluster: a snapshot, the output of `kubectl get -o json|yaml`, or manifests. "
        "A file, a folder or - for standard input. Repeatable.",
    )(command)
    return cluster_options(command)


@dataclass(frozen=True)
class Source:
    kubeconfig: str | None = None
    context: str | None = None
    snapshots: Sequence[str] = ()
    namespace: str | None = None
    overrides: Overrides = NO_OVERRIDES

    @classmethod
    def from_flags(cls, flags: dict[str, Any]) -> "Source":
        """While a word is being completed, some flags are missing."""
        where = flags.get("kubeconfig"), flags.get("context"), flags.get("snapshots") or (), flags.get("namespace")
        return cls(*where, take_overrides(dict(flags)))

    def __post_init__(self) -> None:
        if list(self.snapshots).count("-") > 1:
            raise click.UsageError("Only one input can be standard input.")
        # The default looks for cycles after every 700 allocations, which lists of pods make very often.
        gc.set_threshold(200_000, 20, 20)

    def observe(self, with_archives: bool = False) -> "Observation":
        """The archives of usage are large, so a cluster is asked for them only on request."""
        if not self.snapshots:
            import asyncio

            self.prepare_client()
            from gangsched.client.observer import observe
            from gangsched.manifests.observing.kinds import KINDS, KINDS_WITH_ARCHIVES

            kinds = KINDS_WITH_ARCHIVES if with_archives else KINDS
            return asyncio.run(observe(self.kubeconfig, self.context, self.namespace, self.overrides, kinds))
        from gangsched.manifests.observing.dumps import observe_files

        seen = observe_files(self.snapshots)
        seen.namespace = self.namespace or seen.namespace
        return seen

    def capture(self) -> "Capture[dict[str, Any]]":
        """The objects themselves, stripped for a snapshot."""
        if self.snapshots:
            from gangsched.manifests.observing.dumps import capture_files

            captured = capture_files(self.snapshots)
            captured.namespace = self.namespace or captured.namespace
            return captured
        import asyncio

        self.prepare_client()
        from gangsched.client.observer import capture
        from gangsched.manifests.observing.snapshots import strip

        return asyncio.run(capture(self.kubeconfig, self.context, self.namespace, strip, self.overrides))

    def group_names(self) -> set[str]:
        """Of the namespace's PodGroups. Quick enough for a shell's completion, however large the cluster."""
        from gangsched.model.groups import PodGroup

        if self.snapshots:
            seen = self.observe()
            return {each.name for each in seen.facts if isinstance(each, PodGroup) and each.namespace == seen.namespace}
        import asyncio

        self.prepare_client()
        from gangsched.client.observer import group_names

        return asyncio.run(group_names(self.kubeconfig, self.context, self.namespace, self.overrides))

    def queues(self) -> "list[GangQueue]":
        """The cluster's GangQueues, without listing anything else."""
        import asyncio

        self.prepare_client()
        from gangsched.client.observer import queues

        return asyncio.run(queues(self.kubeconfig, self.context, self.overrides))

    async def follow(self, with_archives: bool = False) -> AsyncGenerator["Observation", None]:
        """Files yield once."""
        if self.snapshots:
            yield self.observe()
            return
        self.prepare_client()
        from gangsched.client.observer import follow
        from gangsched.manifests.observing.kinds import KINDS, KINDS_WITH_ARCHIVES

        kinds = KINDS_WITH_ARCHIVES if with_archives else KINDS
        async with aclosing(
            follow(self.kubeconfig, self.context, self.namespace, self.overrides, kinds)
        ) as observations:
            async for seen in observations:
                yield seen

    @staticmethod
    def prepare_client() -> None:
        """A renewal that fails is logged, which must not mix with a table or JSON on standard output."""
        import sys

        import structlog

        structlog.configure(logger_factory=structlog.WriteLoggerFactory(sys.stderr))
