apiVersion: gangsched.io/v1alpha1
kind: PodGroup
metadata:
  name: pretrain
spec:
  minMember: 3
---
apiVersion: batch/v1
kind: Job
metadata:
  name: pretrain
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  template:
    metadata:
      labels:
        scheduling.x-k8s.io/pod-group: pretrain
    spec:
      schedulerName: gangsched
      restartPolicy: Never
      containers:
        - name: worker
          image: example.com/trainer
          resources:
            limits: {cpu: "16", nvidia.com/gpu: "8"}
