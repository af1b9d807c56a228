"""Seeded storage: classes, drivers, volumes and claims, in the states that their controllers would leave."""

from tests.cluster.differential.dice import HOST, NODES, ZONE, ZONES, manifest

_API = "storage.k8s.io/v1"
_PLAIN, _METERED = "plain.example.com", "metered.example.com"
_SIZES = ("1Gi", "5Gi", "20Gi")


class Storage:
    def __init__(self, dice):
        self._dice = dice
        self.objects = [*self._classes(), *self._drivers(), *(self._free_volume(number) for number in range(8))]
        self.ephemeral = []
        """Claims that need their pod's UID, each with the pod's name."""
        self._in_use = {}

    def mount(self, name, namespace, spec, bound):
        """Give a pod one or two volumes. Those of a bound pod are bound too."""
        dice = self._dice
        for number in range(dice.one(1, 1, 2)):
            volume, claim = {"name": f"v{number}"}, f"{name}-v{number}"
            kind = dice.one("bound", "bound", "disk") if bound else self._any_kind(namespace)
            if kind == "disk":
                disk = {
                    "targetPortal": "127.0.0.1",
                    "iqn": f"iqn.2001-04.com.example:disk{dice.one(1, 1, 2)}",
                    "lun": 0,
                }
                volume["iscsi"] = disk | {"readOnly": dice.chance(0.4)}
            elif kind == "ephemeral":
                made = self._waiting_claim(claim, namespace)
                volume["ephemeral"] = {"volumeClaimTemplate": {"spec": made["spec"]}}
                self.ephemeral += [(made, name)] if dice.chance(0.9) else []
            else:
                if kind == "shared":
                    claim = dice.choice(self._in_use[namespace])
                elif kind == "bound":
                    self.objects += self._bound_pair(claim, namespace)
                elif kind != "missing":
                    self.objects.append(self._waiting_claim(claim, namespace, immediate=kind == "immediate"))
                volume["persistentVolumeClaim"] = {"claimName": claim}
                if bound:
                    self._in_use.setdefault(namespace, []).append(claim)
            spec.setdefault("volumes", []).append(volume)

    def _any_kind(self, namespace):
        shared = 5 * (namespace in self._in_use)
        weights = {"bound": 6, "waiting": 8, "ephemeral": 3, "shared": shared, "disk": 3, "immediate": 1, "missing": 1}
        return self._dice.choices(list(weights), list(weights.values()))[0]

    def _classes(self):
        zones = [{"matchLabelExpressions": [{"key": ZONE, "values": self._dice.some(ZONES)}]}]
        late = {"volumeBindingMode": "WaitForFirstConsumer"}
        return [
            manifest(_API, "StorageClass", "immediate", provisioner=_PLAIN),
            manifest(_API, "StorageClass", "local", provisioner="kubernetes.io/no-provisioner", **late),
            manifest(_API, "StorageClass", "zonal", provisioner=_PLAIN, allowedTopologies=zones, **late),
            manifest(_API, "StorageClass", "metered", provisioner=_METERED, **late),
        ]

    def _drivers(self):
        dice = self._dice
        for driver in (_PLAIN, _METERED):
            yield manifest(_API, "CSIDriver", driver, spec={"storageCapacity": driver == _METERED})
        for node in dice.sample(NODES, 10):
            drivers = [
                {"name": driver, "nodeID": node, **dice.each(0.7, allocatable={"count": dice.one(1, 1, 2, 3)})}
                for driver in (_PLAIN, _METERED)
            ]
            yield manifest(_API, "CSINode", node, spec={"drivers": drivers})
        for number in range(5):
            where = dice.one({ZONE: dice.choice(ZONES)}, {HOST: dice.choice(NODES)})
            yield manifest(
                _API,
                "CSIStorageCapacity",
                f"capacity-{number}",
                "red",
                storageClassName=dice.one("metered", "metered", "metered", "zonal"),
                **dice.each(0.9, nodeTopology={"matchLabels": where}, capacity=dice.choice(_SIZES)),
                **dice.each(0.3, maximumVolumeSize=dice.choice(_SIZES)),
            )

    def _volume(self, name, **spec):
        dice = self._dice
        key, values = dice.one((ZONE, dice.some(ZONES)), (HOST, dice.some(NODES, 5)))
        terms = [{"matchExpressions": [{"key": key, "operator": "In", "values": values}]}]
        spec |= {"csi": {"driver": dice.one(_PLAIN, _PLAIN, _METERED), "volumeHandle": name}}
        spec |= dice.each(0.4 if "claimRef" in spec else 0.9, nodeAffinity={"required": {"nodeSelectorTerms": terms}})
        return manifest("v1", "PersistentVolume", name, spec={"capacity": {"storage": dice.choice(_SIZES)}, **spec})

    def _free_volume(self, number):
        dice = self._dice
        made = self._volume(
            f"free-{number}",
            storageClassName=dice.one("local", "local", "local", "zonal"),
            accessModes=["ReadWriteOnce", *(["ReadWriteMany"] if dice.chance(0.4) else [])],
            **dice.each(0.15, volumeMode="Block"),
        )
        made["metadata"]["labels"] = dice.each(0.5, speed="fast")
        return made | {"status": {"phase": "Available" if dice.chance(0.9) else "Released"}}

    def _bound_pair(self, name, namespace):
        dice = self._dice
        modes = [dice.one("ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod")]
        common = {"storageClassName": "immediate", "accessModes": modes}
        volume = self._volume(name, claimRef={"namespace": namespace, "name": name}, **common)
        volume["metadata"]["labels"] = dice.each(0.35, **{ZONE: "__".join(dice.some(ZONES))})
        spec = {"volumeName": name, "resources": {"requests": {"storage": "1Gi"}}, **common}
        done = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
        claim = manifest("v1", "PersistentVolumeClaim", name, namespace, done, spec=spec)
        return [each | {"status": {"phase": "Bound"}} for each in (volume, claim)]

    def _waiting_claim(self, name, namespace, immediate=False):
        dice = self._dice
        spec = {
            "storageClassName": "immediate" if immediate else dice.one("local", "zonal", "metered"),
            "accessModes": [dice.one("ReadWriteOnce", "ReadWriteOnce", "ReadWriteOnce", "ReadWriteMany")],
            "resources": {"requests": {"storage": dice.one("1Gi", "1Gi", "5Gi", "6G")}},
            **dice.each(0.1, volumeMode="Block", selector={"matchLabels": {"speed": "fast"}}),
        }
        pinned = dice.each(0.1, annotations={"volume.kubernetes.io/selected-node": dice.choice(NODES)})
        return manifest("v1", "PersistentVolumeClaim", name, namespace, pinned, spec=spec)
