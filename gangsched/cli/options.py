"""Options that several commands share. Each can also be set by a GANGSCHED_* variable."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from gangsched.client.overrides import Overrides
from gangsched.model.flavors import FLAVOR_LABEL
from gangsched.model.text import OBJECT_NAME
from gangsched.model.times import parse_duration

if TYPE_CHECKING:
    from gangsched.model.policy import PolicyFlags

F = TypeVar("F", bound=Callable[..., Any])
_WHAT_IF = ("placement", "reserve_after", "usage_half_life", "flavor_label", "preemption")


def option(flag: str, *names: str, **settings: Any) -> Callable[[F], F]:
    variable = f"GANGSCHED_{flag.removeprefix('--').replace('-', '_').upper()}"
    return click.option(flag, *names, envvar=variable, show_envvar=True, show_default=True, **settings)


class Duration(click.ParamType[float]):
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return parse_duration(str(value))
        except ValueError as error:
            self.fail(f"{error}.", param, ctx)


class Address(click.ParamType[tuple[str, int]]):
    name = "host:port"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[str, int]:
        host, colon, port = str(value).rpartition(":")
        if not (colon and re.fullmatch("[0-9]{1,5}", port) and int(port) < 65536):
            self.fail(f"{value!r} is not HOST:PORT, such as 127.0.0.1:8080.", param, ctx)
        return host.strip("[]"), int(port)


class DnsName(click.ParamType[str]):
    name = "name"

    def split_envvar_value(self, rv: str) -> list[str]:
        return rv.replace(",", " ").split()

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not OBJECT_NAME.fullmatch(value):
            self.fail(f"{value!r} is not a name of lower-case letters, digits, dots and dashes.", param, ctx)
        return str(value)


def needless_all_namespaces(command: F) -> F:
    """For a command that covers all namespaces anyway, and to which kubectl's users give -A out of habit."""
    return click.option("-A", "--all-namespaces", is_flag=True, hidden=True, expose_value=False)(command)


def take_overrides(flags: dict[str, Any]) -> Overrides:
    """Remove from `flags` those of the `cluster_options` that change each request."""
    user, groups, timeout = (flags.pop(name, None) for name in Overrides._fields)
    return Overrides(user, tuple(groups or ()), timeout or None)


def cluster_options(command: F) -> F:
    """Their values are `kubeconfig`, `context` and the fields of `Overrides`."""
    limit = "How long to wait for each request other than a watch. Unset or 0: up to 65s."
    command = option("--request-timeout", type=Duration(), help=limit)(command)
    group = "A group to impersonate, with --as. Repeatable."
    command = option("--as-group", "as_groups", metavar="NAME", multiple=True, help=group)(command)
    command = option("--as", "as_user", metavar="NAME", help="The user or service account to impersonate.")(command)
    command = option("--context", help="The kubeconfig context to use, in place of the current one.")(command)
    where = "The kubeconfig file. Unset: $KUBECONFIG, then ~/.kube/config, then the pod's service account."
    return option("--kubeconfig", metavar="FILE", help=where)(command)


def take_policy(flags: dict[str, Any]) -> "PolicyFlags":
    """Remove from `flags` the values of the `policy_options`. A variable counts as a flag that was given."""
    from gangsched.model.policy import Policy, PolicyFlags

    values = {name: flags.pop(name) for name in Policy.__struct_fields__ if name in flags}
    context, default = click.get_current_context(silent=True), click.core.ParameterSource.DEFAULT
    given = (name for name in values if context and context.get_parameter_source(name) not in (None, default))
    return PolicyFlags(**values, given=frozenset(given))


def what_if_options(command: F) -> F:
    """The `policy_options` of a command that starts from the scheduler's published settings."""
    command = policy_options(command)
    for each in command.__click_params__:  # type: ignore[attr-defined]
        if each.name in _WHAT_IF:
            each.show_default = "the scheduler's"
            each.help = f"What if: {each.help[0].lower()}{each.help[1:]}"
        elif each.name == "scheduler_names":
            each.show_default, each.help = (
                "the one that runs",
                "Which scheduler is meant, by a name that it answers to.",
            )
    return command


def policy_options(command: F) -> F:
    """Their values are the fields of `Policy`, but for the provisioning class, which only `run` takes."""
    options: list[Callable[[F], F]] = [
        option(
            "--scheduler-name",
            "scheduler_names",
            type=DnsName(),
            multiple=True,
            default=["gangsched"],
            help="Schedule the pods that have this schedulerName. Repeatable, and replaces the default.",
        ),
        option(
            "--placement",
            type=click.Choice(["pack", "spread"]),
            default="pack",
            help="Fill the fullest nodes first, which keeps whole nodes free for large gangs, or the emptiest.",
        ),
        option(
            "--reserve-after",
            type=Duration(),
            default="5m",
            help="How long a gang waits before room is reserved for it.",
        ),
        option(
            "--usage-half-life",
            type=Duration(),
            default="7d",
            help="After how long past use counts half in the fair order. With 0, only present use counts.",
        ),
        option(
            "--flavor-label",
            metavar="KEY",
            default=FLAVOR_LABEL,
            help="The node label whose value is the node's flavor, such as its model of GPU.",
        ),
        option(
            "--preemption",
            type=click.Choice(["enabled", "dry-run", "disabled"]),
            default="enabled",
            help="Whether to evict for priority, guarantees and overruns. A dry run only says whom it would evict.",
        ),
    ]
    for each in reversed(options):
        command = each(command)
    return command
