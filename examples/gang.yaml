# A launcher and two workers that start together, in one zone, or not at all. It needs no operator.
apiVersion: gangsched.io/v1alpha1
kind: PodGroup
metadata:
  name: hello
spec:
  minMember: 3
  roles:
    - {name: launcher, minMember: 1}
    - {name: worker, minMember: 2}
  topology:
    required: topology.kubernetes.io/zone
---
apiVersion: v1
kind: Pod
metadata:
  name: hello-launcher
  labels:
    scheduling.x-k8s.io/pod-group: hello
    gangsched.io/role: launcher
spec:
  schedulerName: gangsched
  restartPolicy: Never
  containers:
    - name: main
      image: busybox:1.37
      command: [sleep, "60"]
      resources:
        requests: {cpu: 100m, memory: 32Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: hello-worker-0
  labels:
    scheduling.x-k8s.io/pod-group: hello
    gangsched.io/role: worker
spec:
  schedulerName: gangsched
  restartPolicy: Never
  containers:
    - name: main
      image: busybox:1.37
      command: [sleep, "60"]
      resources:
        requests: {cpu: 100m, memory: 32Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: hello-worker-1
  labels:
    scheduling.x-k8s.io/pod-group: hello
    gangsched.io/role: worker
spec:
  schedulerName: gangsched
  restartPolicy: Never
  containers:
    - name: main
      image: busybox:1.37
      command: [sleep, "60"]
      resources:
        requests: {cpu: 100m, memory: 32Mi}
