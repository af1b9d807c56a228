"""A seeded cluster with devices, some of them taken, and probes that claim more.

The cases leave out what kube-scheduler 1.34 decides by the order of its search, or gets wrong:

- A selector that fails on only some of the devices which it might look at.
- A constraint on `All` devices. If one node breaks it, that is an error for all nodes.
- `All` in any subrequest but the first, whose matches it takes for those of the subrequest before.
- A claim beside a plain request that a device plugin meets. It refuses every node that has the plugin.
- `distinctAttribute`, incomplete pools and requests by a class's implicit resource name, all of which it ignores.
- With consumable capacity on, it panics or checks the wrong device, unless a device is first in its slice and in its
  request. So only some clusters have shares, and there each request is for one device.
- It does not give back the counters of a device that it then rejects for a taint or a constraint. So only some clusters
  have partitions, and they have neither.
- Admin access to partitions or shares, which it grants only while they have room. We always grant it.
- A node with both a device plugin and devices for one resource. We count claims against what the plugin advertises.
"""

from gangsched.sandbox.nodes import node_manifest
from tests.cluster.devices import API, cel
from tests.cluster.differential.constraints import container
from tests.cluster.differential.dice import NODES, RACK, Dice, manifest

PROBES = 100
NAMESPACE = "red"
FIXTURES = [
    manifest("v1", "Namespace", NAMESPACE, metadata={"labels": {"resource.kubernetes.io/admin-access": "true"}})
]

_GPU, _NIC, _LINK, _ODD = (f"{name}.example.com" for name in ("gpu", "nic", "link", "odd"))
_EXTENDED, _ROOT = "example.com/gpu", "resource.kubernetes.io/pcieRoot"
_RACKS, _PLUGIN = "123", "example.com/has-device-plugin"
_ATTRIBUTES = f"device.attributes['{_GPU}']"
_GPU_SELECTORS = (
    f"{_ATTRIBUTES}.model == 'a'",
    f"{_ATTRIBUTES}.model.upperAscii().matches('^[BC]$')",
    f"{_ATTRIBUTES}.compute.isGreaterThan(semver('8.9.0'))",
    f"{_ATTRIBUTES}.?profile.orValue('') == 'half'",
    f"!has({_ATTRIBUTES}.profile)",
    f"device.capacity['{_GPU}'].memory.compareTo(quantity('80Gi')) >= 0",
)


class DeviceCases:
    def __init__(self, seed):
        self._dice = dice = Dice(seed)
        self.has_shares, self._has_partitions = seed % 3 == 1, seed % 3 == 2
        self._slices, self._claims, self._allocated = [], [], []
        with_plugin = dice.sample(NODES, 2)
        nodes = [self._node(name, name in with_plugin) for name in NODES]
        for name in NODES:
            if name not in with_plugin:
                (self._partitioned_gpu if self._has_partitions and dice.chance(0.7) else self._whole_gpus)(name)
            if dice.chance(0.7):
                self._nics(name)
        self._links()
        for name in dice.sample(NODES, 3):
            attributes = dice.each(0.7, attributes={"fine": {"bool": True}})
            self._pool(_ODD, name, [{"name": "odd", **attributes}], nodeName=name)
        self.probes = [self._probe(f"probe-{number}") for number in range(PROBES)]
        self.objects = [*nodes, *self._classes(), *self._slices, *self._claims]
        self.objects += [] if self._has_partitions else [self._taint_rule()]

    # What there is

    def _node(self, name, has_plugin):
        room = {"cpu": "4", "memory": "4Gi", **({_EXTENDED: 2} if has_plugin else {})}
        return node_manifest(name, room, {RACK: self._dice.choice(_RACKS), _PLUGIN: str(has_plugin)})

    def _classes(self):
        for driver in (_GPU, _NIC, _LINK, _ODD):
            extended = {"extendedResourceName": _EXTENDED} if driver == _GPU else {}
            yield manifest(
                API, "DeviceClass", driver, spec={"selectors": cel(f"device.driver == '{driver}'"), **extended}
            )
        selectors = cel(f"device.driver == '{_GPU}'", _GPU_SELECTORS[-1])
        yield manifest(API, "DeviceClass", "large", spec={"selectors": selectors})

    def _taint_rule(self):
        selector = {"driver": _GPU, "pool": self._dice.choice(NODES), **self._dice.each(0.5, device="gpu-0")}
        spec = {"deviceSelector": selector, "taint": self._taint()}
        return manifest("resource.k8s.io/v1alpha3", "DeviceTaintRule", "rule", spec=spec)

    def _taint(self):
        dice = self._dice
        return {
            "key": dice.one("hot", "old"),
            "value": dice.one("x", "y"),
            "effect": dice.one("NoSchedule", "NoExecute"),
        }

    def _gpu(self, name, memory, **attributes):
        dice = self._dice
        attributes |= {"model": {"string": dice.choice("aabc")}, "compute": {"version": dice.one("8.0.0", "9.0.0")}}
        attributes |= dice.each(0.9, **{_ROOT: {"string": dice.one("pci0", "pci1")}})
        made = {"name": name, "attributes": attributes, "capacity": {"memory": {"value": memory}}}
        return made | dice.each(0 if self._has_partitions else 0.15, taints=[self._taint()])

    def _whole_gpus(self, node):
        dice = self._dice
        devices = [self._gpu(f"gpu-{index}", dice.one("40Gi", "80Gi", "141Gi")) for index in range(dice.randint(1, 5))]
        self._pool(_GPU, node, devices, parts=dice.one(1, 1, 2), nodeName=node)
        if dice.chance(0.2):
            self._pool(_GPU, node, [self._gpu("outdated", "141Gi")], generation=1, nodeName=node)
        for device in devices:
            if dice.chance(0.2):
                self._take(_GPU, node, device, _on(node), **dice.each(0.2, adminAccess=True))

    def _partitioned_gpu(self, node):
        def part(name, size, **attributes):
            counters = [{"counterSet": "gpu", "counters": {"memory": {"value": size}}}]
            return self._gpu(name, size, **attributes) | {"consumesCounters": counters}

        devices = [part("gpu-0", "80Gi"), *(part(f"half-{n}", "40Gi", profile={"string": "half"}) for n in range(3))]
        counters = [{"name": "gpu", "counters": {"memory": {"value": "80Gi"}}}]
        self._pool(_GPU, node, devices, nodeName=node, sharedCounters=counters)
        if self._dice.chance(0.4):
            self._take(_GPU, node, self._dice.choice(devices), _on(node))

    def _nics(self, node):
        dice, devices = self._dice, []
        for index in range(dice.one(1, 2)):
            device = {"name": f"nic-{index}", "attributes": {_ROOT: {"string": dice.one("pci0", "pci1")}}}
            device["capacity"] = {"speed": (speed := {"value": dice.one("60", "100")})}
            if self.has_shares and dice.chance(0.6):
                device["allowMultipleAllocations"] = True
                steps = {"default": "20", "validRange": {"min": "20", "step": "20", **dice.each(0.5, max="60")}}
                speed |= dice.each(0.7, requestPolicy=dice.one(steps, {"default": "10", "validValues": ["10", "50"]}))
                if dice.chance(0.5):
                    share = f"00000000-0000-4000-8000-{len(self._claims):012}"
                    self._take(_NIC, node, device, _on(node), shareID=share, consumedCapacity={"speed": "40"})
            devices.append(device)
        self._pool(_NIC, node, devices, parts=len(devices), nodeName=node)

    def _links(self):
        dice = self._dice
        for rack in dice.some(_RACKS):
            devices = [{"name": "link-0"}, {"name": "link-1"}]
            self._pool(_LINK, f"rack-{rack}", devices, nodeSelector=_in(rack))
            self._take(_LINK, f"rack-{rack}", devices[0], _in(rack))
        places = [{"nodeName": dice.choice(NODES)}, {"nodeSelector": _in(dice.choice(_RACKS))}]
        devices = [{"name": f"link-{index}", **place} for index, place in enumerate(places)]
        self._pool(_LINK, "mixed", devices, perDeviceNodeSelection=True)
        if dice.chance(0.4):
            self._pool(_LINK, "everywhere", [{"name": "link"}], allNodes=True)

    def _pool(self, driver, name, devices, parts=1, generation=2, **spec):
        pool = {"name": name, "generation": generation, "resourceSliceCount": parts}
        for part in range(parts):
            fields = {"driver": driver, "pool": pool, "devices": devices[part::parts], **spec}
            self._slices.append(manifest(API, "ResourceSlice", f"slice-{len(self._slices)}", spec=fields))

    def _take(self, driver, pool, device, nodes, **result):
        admin = {"adminAccess": True} if "adminAccess" in result else {}
        made = self._claim({"requests": [{"name": "r", "exactly": {"deviceClassName": driver, **admin}}]})
        result |= {"request": "r", "driver": driver, "pool": pool, "device": device["name"]}
        made["status"] = {"allocation": {"devices": {"results": [result]}, "nodeSelector": nodes}}
        self._allocated.append(made["metadata"]["name"])

    def _claim(self, devices):
        made = manifest(API, "ResourceClaim", f"claim-{len(self._claims)}", NAMESPACE, spec={"devices": devices})
        self._claims.append(made)
        return made

    # What is asked for

    def _probe(self, name):
        dice, plain, where = self._dice, {}, self._dice.each(0.15, **{RACK: self._dice.choice(_RACKS)})
        kinds = {"one": 12, "two": 3, "joining": 2, "plain": 2, "failing": 1, "missing": 0.3}
        kinds["admin"] = 0 if self._has_partitions or self.has_shares else 3
        match dice.choices(list(kinds), list(kinds.values()))[0]:
            case "one":
                claims = [self._asking(dice.one(1, 1, 2, 2, 3))]
            case "two":
                claims = [self._asking(1), self._asking(dice.one(1, 2))]
            case "joining":
                claims = [dice.choice(self._allocated), *(self._asking(1) for _ in range(dice.one(0, 1)))]
            case "plain":
                plain = {_EXTENDED: str(1 if self.has_shares else dice.one(1, 2, 3))}
                claims = [self._asking(1) for _ in range(dice.one(0, 0, 1))]
                where |= {_PLUGIN: "False"} if claims else {}
            case "admin":
                claims = [self._exactly(self._request() | {"adminAccess": True})]
            case "failing":
                claims = [
                    self._exactly({"deviceClassName": _ODD, "selectors": cel(f"device.attributes['{_ODD}'].fine")})
                ]
            case _:
                claims = [self._exactly({"deviceClassName": "absent"})]
        main = container("main", {}) | {"resources": {"requests": plain, "limits": plain}}
        entries = [{"name": f"c{index}", "resourceClaimName": claim} for index, claim in enumerate(claims)]
        spec = {"schedulerName": "gangsched", "containers": [main], "resourceClaims": entries, "nodeSelector": where}
        return manifest("v1", "Pod", name, NAMESPACE, spec=spec)

    def _exactly(self, request):
        return self._claim({"requests": [{"name": "r", "exactly": request}]})["metadata"]["name"]

    def _asking(self, count):
        dice, requests, names = self._dice, [], []
        is_constrained = not self._has_partitions and dice.chance(0.35)
        for name in (f"r{index}" for index in range(count)):
            names.append(name)
            if dice.chance(0.2):
                choices = [
                    {"name": f"s{index}", **self._request(not is_constrained and index == 0)}
                    for index in range(dice.one(2, 3))
                ]
                requests.append({"name": name, "firstAvailable": choices})
                names.append(f"{name}/s0")
            else:
                requests.append({"name": name, "exactly": self._request(not is_constrained)})
        constraint = {
            "matchAttribute": dice.one(_ROOT, _ROOT, f"{_GPU}/model"),
            **dice.each(0.4, requests=dice.some(names)),
        }
        constraints = {"constraints": [constraint]} if is_constrained else {}
        return self._claim({"requests": requests, **constraints})["metadata"]["name"]

    def _request(self, may_be_all=True):
        dice = self._dice
        kind = dice.one(_GPU, _GPU, _GPU, "large", _NIC, _NIC, _LINK)
        made = {"deviceClassName": kind}
        if not self.has_shares:
            is_all = may_be_all and dice.chance(0.15)
            made |= {"allocationMode": "All"} if is_all else {"count": dice.one(1, 1, 1, 2, 2, 3)}
        elif kind == _NIC:
            made |= dice.each(0.7, capacity={"requests": {"speed": dice.one("5", "25", "50", "70")}})
        if kind not in (_NIC, _LINK):
            made |= dice.each(0.4, selectors=cel(*dice.some(_GPU_SELECTORS)))
            by_value = self._taint() | {"operator": "Equal"}
            made |= dice.each(
                0.3, tolerations=[dice.one({"operator": "Exists"}, {"key": "hot", "operator": "Exists"}, by_value)]
            )
        return made


def _on(node):
    return {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]}


def _in(rack):
    return {"nodeSelectorTerms": [{"matchExpressions": [{"key": RACK, "operator": "In", "values": [rack]}]}]}
