"""Runs the commands that ask about a cluster. In this process, since starting one costs more than the question."""

import asyncio
import json

from click.testing import CliRunner

from gangsched.cli.main import gangsched


async def command(kubeconfig, *arguments, stdin=None):
    """Its `return_value` is what `main` would exit with."""
    words = ["--kubeconfig", str(kubeconfig), *arguments]
    return await asyncio.to_thread(
        CliRunner().invoke, gangsched, words, stdin, catch_exceptions=False, standalone_mode=False
    )


async def ask(cluster, *arguments, stdin=None):
    words = (*arguments, "-n", cluster.namespace, "-o", "json")
    return json.loads((await command(cluster.plane.kubeconfig, *words, stdin=stdin)).stdout)
