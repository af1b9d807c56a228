"""Seeded parts of a pod's spec, one function for each family of filters."""

from tests.cluster.differential.dice import HOST, NAMESPACES, NODES, RACK, ZONE, ZONES

GPU, HUGE = "example.com/gpu", "hugepages-2Mi"
APPS = ("web", "db", "cache", "batch")
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def container(name, requests):
    limits = {resource: amount for resource, amount in requests.items() if resource in (GPU, HUGE)}
    return {"name": name, "image": "none", "resources": {"requests": requests, "limits": limits}}


def resources(dice, spec):
    def requests():
        rare = {GPU: dice.one("1", "2"), HUGE: dice.one("64Mi", "256Mi"), "ephemeral-storage": dice.one("4G", "9Gi")}
        memory = dice.one("1Gi", "1500M", "2e9", "0", "1073741824500m")
        return {"cpu": dice.one("0", "250m", "0.5", "1", "1500m"), "memory": memory, **dice.each(0.15, **rare)}

    spec["containers"][0]["resources"] = container("", requests())["resources"]
    if dice.chance(0.3):
        spec["containers"].append(container("second", requests()))
    for number in range(dice.one(0, 0, 1, 2, 3)):
        sidecar = dice.each(0.5, restartPolicy="Always")
        more = {} if sidecar else dice.each(0.5, cpu="3")
        spec.setdefault("initContainers", []).append(container(f"init-{number}", requests() | more) | sidecar)
    if dice.chance(0.3):
        spec["runtimeClassName"] = "heavy"
    if dice.chance(0.25):
        # The API refuses a pod-level request below the containers' sum.
        spec["containers"] = spec["containers"][:1]
        spec["containers"][0]["resources"] = {"requests": {"cpu": "100m", "memory": dice.one("1Gi", "3Gi")}}
        spec["initContainers"] = [each for each in spec.get("initContainers", ()) if "restartPolicy" not in each]
        for each in spec["initContainers"]:
            each["resources"] = {"requests": {"cpu": "500m"}}
        spec["resources"] = {"requests": {"cpu": dice.one("1", "3", "5"), **dice.each(0.4, memory="5Gi")}}


def node_selector(dice, spec):
    spec["nodeSelector"] = dice.one({"disk": "ssd"}, {ZONE: dice.choice(ZONES)}, {"disk": "hdd", RACK: "1"})


def node_affinity(dice, spec):
    def expression():
        if dice.chance(0.3):
            return {"key": "cores", "operator": dice.one("Gt", "Lt"), "values": [dice.one("4", "8", "08", "many")]}
        return _expression(dice, *dice.one((ZONE, ZONES), (RACK, "1234"), ("disk", ("ssd", "hdd"))))

    def term():
        name = {"key": "metadata.name", "operator": dice.one("In", "NotIn"), "values": [dice.choice(NODES)]}
        expressions = [expression() for _ in range(dice.one(0, 1, 1, 1, 2))]
        return {"matchExpressions": expressions, **dice.each(0.2, matchFields=[name])}

    terms = [term() for _ in range(dice.one(1, 1, 2, 3))]
    spec.setdefault("affinity", {})["nodeAffinity"] = {_REQUIRED: {"nodeSelectorTerms": terms}}


def tolerations(dice, spec):
    def toleration():
        effect = dice.each(0.5, effect=dice.one("NoSchedule", "NoExecute", "PreferNoSchedule"))
        return effect | dice.one(
            {"operator": "Exists"},
            {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"},
            {"key": dice.one("spot", "team"), "operator": "Exists"},
            {"key": dice.one("spot", "team"), "value": dice.one("", "x", "y"), **dice.each(0.5, operator="Equal")},
        )

    spec["tolerations"] = [toleration() for _ in range(dice.one(1, 2, 3))]


def host_ports(dice, spec):
    number = dice.one(80, 80, 443)
    port = {"containerPort": number, "hostPort": number, **dice.each(0.25, protocol="UDP")}
    port |= dice.each(0.5, hostIP=dice.one("0.0.0.0", "127.0.0.1", "127.0.0.2"))
    if dice.chance(0.15):
        spec["hostNetwork"] = True
        del port["hostPort"]
    if dice.chance(0.3):
        init = container("listener", {}) | dice.each(0.6, restartPolicy="Always")
        spec.setdefault("initContainers", []).append(init | {"ports": [port]})
    else:
        spec["containers"][0]["ports"] = [port]


def pod_affinity(dice, spec):
    terms = [_pod_term(dice) for _ in range(dice.one(1, 1, 1, 2))]
    spec.setdefault("affinity", {})["podAffinity"] = {_REQUIRED: terms}


def pod_anti_affinity(dice, spec):
    terms = [_pod_term(dice) for _ in range(dice.one(1, 1, 2))]
    spec.setdefault("affinity", {})["podAntiAffinity"] = {_REQUIRED: terms}


def topology_spread(dice, spec):
    def constraint(key):
        hard = dice.chance(0.9)
        selector = _pod_selector(dice)
        return {
            "topologyKey": key,
            "maxSkew": dice.one(1, 1, 1, 2),
            "whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway",
            **selector,
            **dice.each(0.3 * hard, minDomains=dice.one(2, 4, 5)),
            **dice.each(0.3 * bool(selector), matchLabelKeys=["version"]),
            **dice.each(0.5, nodeAffinityPolicy=dice.one("Honor", "Ignore", "Ignore")),
            **dice.each(0.5, nodeTaintsPolicy=dice.one("Honor", "Honor", "Ignore")),
        }

    keys = dict.fromkeys(dice.one(ZONE, ZONE, RACK, HOST) for _ in range(dice.one(1, 1, 2)))
    spec["topologySpreadConstraints"] = [constraint(key) for key in keys]
    if dice.chance(0.4):
        dice.one(node_selector, node_affinity)(dice, spec)


def _pod_term(dice):
    selector = _pod_selector(dice)
    spaces = dice.one({}, {"matchLabels": {"team": dice.one("x", "y")}}, {"matchLabels": {"tier": "1"}})
    return {
        "topologyKey": dice.one(HOST, HOST, ZONE, RACK),
        **selector,
        **dice.each(0.25, namespaces=dice.some(NAMESPACES), namespaceSelector=spaces),
        **dice.each(0.15 * bool(selector), **{dice.one("matchLabelKeys", "mismatchLabelKeys"): ["version"]}),
    }


def _pod_selector(dice):
    if dice.chance(0.08):
        return dice.one({}, {"labelSelector": {}})
    if dice.chance(0.5):
        return {"labelSelector": {"matchLabels": {"app": dice.one(*APPS, "new")}}}
    return {"labelSelector": {"matchExpressions": [_expression(dice, "app", APPS)]}}


def _expression(dice, key, values):
    operator = dice.one("In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist")
    return {"key": key, "operator": operator, **({"values": dice.some(values)} if "In" in operator else {})}
