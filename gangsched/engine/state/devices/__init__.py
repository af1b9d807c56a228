"""The records of Dynamic Resource Allocation: devices, what selectors say of them, and claims."""
