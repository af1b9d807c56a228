"""What a request consumes of a device's capacities."""

from gangsched.model.devices import Capacities, Device, DeviceCapacity, DeviceRequest, Milli

_MOST_SHARES = 1000


def consumption(request: DeviceRequest, driver: str, device: Device) -> Capacities | None:
    """What the request would consume of a shareable device, or None if the device is too small for it.

    On any other device the amounts only filter, and nothing is consumed.
    """
    asked = {name if "/" in name else f"{driver}/{name}": amount for name, amount in request.capacity}
    if any(name not in device.capacity or amount > device.capacity[name].value for name, amount in asked.items()):
        return None
    consumed = []
    for name, capacity in sorted(device.capacity.items()) if device.is_shareable else ():
        if (amount := _rounded(asked.get(name), capacity)) is None or amount > capacity.value:
            return None
        consumed.append((name, amount))
    return tuple(consumed)


def most_shares(device: Device) -> int:
    """An upper bound on how many requests the device serves at once."""
    if not device.is_shareable:
        return 1
    smallest = ((each.value, _rounded(0, each)) for each in device.capacity.values())
    return min([_MOST_SHARES, *(value // least for value, least in smallest if least)])


def _rounded(asked: Milli | None, capacity: DeviceCapacity) -> Milli | None:
    policy = capacity.policy
    if asked is None:
        return capacity.value if policy is None or policy.default is None else policy.default
    if policy is None:
        return asked
    if policy.values:
        return min((each for each in policy.values if each >= asked), default=None)
    least = policy.least or 0
    amount = max(asked, least)
    if policy.step:
        amount += -(amount - least) % policy.step
    return amount if policy.most is None or amount <= policy.most else None
