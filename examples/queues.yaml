# Two teams share 32 GPUs, which is what `gangsched sandbox` has. docs/reference/gangqueue.md has the fields.
apiVersion: gangsched.io/v1alpha1
kind: GangQueue
metadata:
  name: company
spec:
  guaranteed: {nvidia.com/gpu: 32}
---
apiVersion: gangsched.io/v1alpha1
kind: GangQueue
metadata:
  name: research
spec:
  parent: company
  guaranteed: {nvidia.com/gpu: 16}
---
apiVersion: gangsched.io/v1alpha1
kind: GangQueue
metadata:
  name: production
spec:
  parent: company
  guaranteed: {nvidia.com/gpu: 16}
  limit: {nvidia.com/gpu: 24}
  weight: 3
