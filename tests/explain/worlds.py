"""Asks about a `World`, and does there what a suggestion says, going by its public fields alone."""

from msgspec.structs import replace

from gangsched.explain.explainer import Explainer
from gangsched.explain.suggestions.budget import Budget
from gangsched.manifests.meta import read_amounts
from gangsched.manifests.observing.observation import Heartbeat, Observation, RecordedStatus
from gangsched.model.context import PriorityClass
from gangsched.model.nodes import CORDON, Node
from gangsched.model.pods import Pod
from gangsched.model.queues import GangQueue, StopPolicy
from gangsched.model.tolerations import Toleration
from tests.engine import builders


def observe(world):
    told = {
        each.group.uid: RecordedStatus(
            each.phase, each.reason, each.message, each.queue, each.counts.members, each.counts.scheduled
        )
        for each in world.reports.values()
        if each.group
    }
    return Observation(world.now, list(world.facts.values()), told=told)


def observe_with_scheduler(world, state="Renewed"):
    published = world.published()
    seen = observe(world)
    seen.schedulers, seen.heartbeats = {published.name: published}, {published.name: Heartbeat(state)}
    return seen


def explainer_of(world):
    return Explainer(observe(world), world.policy)


def explain(world, name):
    return explained_by(explainer_of(world), name)


def explained_by(explainer, name):
    *_, found = explainer.suggest("default", name, Budget())
    return explainer.explain("default", name).with_findings(found)


def kinds(explanation):
    return ["+".join(change.kind for change in each.changes) for each in explanation.suggestions]


def follow(world, name, suggestion):
    for change in suggestion.changes:
        _make(world, name, change)
        world.run()
    return world


def _make(world, name, change):
    match change.kind:
        case "AddNodes":
            world.put(
                *(_node(world, new, f"{at}-{n}") for at, new in enumerate(change.nodes) for n in range(new.count))
            )
        case "Uncordon":
            for node in map(world.node, change.names):
                world.change(node, taints=tuple(each for each in node.taints if each != CORDON))
        case "Tolerate":
            _filter(
                world, name, lambda f: replace(f, tolerations=(*f.tolerations, Toleration(*change.names, "Exists")))
            )
        case "DropNodeSelector":
            _filter(
                world, name, lambda f: replace(f, selector=tuple(r for r in f.selector if r.key not in change.names))
            )
        case "DropNodeAffinity":
            _filter(world, name, lambda f: replace(f, terms=((),)))
        case "DropPodAffinity":
            _shape(world, name, lambda shape: replace(shape, affinity=()))
        case "DropPodAntiAffinity":
            _shape(world, name, lambda shape: replace(shape, anti_affinity=()))
        case "DropTopologySpread":
            _shape(world, name, lambda shape: replace(shape, spread=()))
        case "LowerRequest":
            most = dict(read_amounts(change.requests))
            _shape(
                world, name, lambda s: replace(s, requests=tuple((r, min(n, most.get(r, n))) for r, n in s.requests))
            )
        case "PreferTopology":
            others = [key for key in world.group(name).settings.preferred or () if key not in change.names]
            _set(world, name, required=None, preferred=(*change.names, *others))
            for pod in world.pods(name):
                world.change(pod, traits=replace(pod.traits, settings=replace(pod.traits.settings, required=None)))
        case "LowerMinMember":
            _set(world, name, min_member=change.min_member)
        case "DeclareRuntime":
            _set(world, name, runtime=change.runtime_seconds)
        case "ChangeQueue":
            _set(world, name, queue=change.names[0])
        case "RaisePriority":
            assert change.names[0] in [each.name for each in world.all(PriorityClass)]
            world.change(world.group(name), priority_class=change.names[0])
        case "AddMembers":
            for (role, count), like in zip(change.members.items(), map(world.pod, change.names), strict=True):
                traits = replace(like.traits, role=role or like.traits.role)
                for new in (f"{name}-{role}-more{number}" for number in range(count)):
                    world.put(Pod(new, like.namespace, new, like.shape, traits, like.labels))
        case "RemoveGates":
            for pod in change.names:
                world.change(pod, gated=False)
        case "SetSchedulerName":
            pods = [world.pod(each) for each in change.names]
            _recreate(world, pods, lambda pod: replace(pod, traits=replace(pod.traits, scheduler="gangsched")))
        case "CreatePodGroup":
            world.put(builders.group(name, change.min_member))
        case "CreateQueue":
            world.put(GangQueue(*change.names))
        case "RaiseLimit":
            for queue, limit in change.limits.items():
                old = next(each for each in world.all(GangQueue) if each.name == queue)
                world.change(old, limit=tuple(sorted((dict(old.limit) | dict(read_amounts(limit))).items())))
        case "Release":
            _set(world, name, hold=None)
        case "ReleaseQueue":
            for queue in (each for each in world.all(GangQueue) if each.name in change.names):
                world.change(queue, stop_policy=StopPolicy.NONE)
        case other:
            raise AssertionError(f"no way to follow {other}")


def _node(world, new, suffix):
    name = f"new-{len(world.facts)}-{suffix}"
    model = world.node(new.like) if new.like else Node("", read_amounts({"pods": 110, **new.allocatable}), new.labels)
    return replace(model, name=name, labels={**model.labels, builders.HOST: name})


def _set(world, name, **settings):
    group = world.group(name)
    world.change(group, settings=replace(group.settings, **settings))


def _filter(world, name, alter):
    _shape(world, name, lambda shape: replace(shape, nodes=alter(shape.nodes)))


def _shape(world, name, alter):
    pods = [pod for pod in world.pods(name) if not pod.node]
    _recreate(world, pods, lambda pod: replace(pod, shape=alter(pod.shape)))


def _recreate(world, pods, alter):
    world.remove(*pods).run()
    world.put(*(replace(alter(pod), uid=f"{pod.uid}'", created=0, unscheduled=None, reserved=None) for pod in pods))
