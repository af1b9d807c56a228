"""The model of `gangsched/operator/`: the same requests in the same order, on the virtual clock."""
