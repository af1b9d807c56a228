"""The features that a pod needs its node to list in `status.declaredFeatures`, as kube-scheduler infers them."""

from gangsched.manifests.podspec import PodSpec


def needed_features(spec: PodSpec) -> tuple[str, ...]:
    containers = (*spec.containers, *spec.init_containers)
    needs = {
        "RestartAllContainersOnContainerExits": any(
            rule.action == "RestartAllContainers" for each in containers for rule in each.restart_policy_rules
        ),
        "UserNamespacesHostNetworkSupport": spec.host_network and not spec.host_users,
        "VolumeBindMountOptions": any(mount.bind_mount_options for each in containers for mount in each.volume_mounts),
    }
    return tuple(feature for feature, needed in needs.items() if needed)
