apiVersion: gangsched.io/v1alpha1
kind: PodGroup
metadata:
  name: finetune
spec:
  minMember: 2
---
apiVersion: batch/v1
kind: Job
metadata:
  name: finetune
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels:
        scheduling.x-k8s.io/pod-group: finetune
    spec:
      schedulerName: gangsched
      restartPolicy: Never
      containers:
        - name: worker
          image: example.com/trainer
          resources:
            limits: {cpu: "16", nvidia.com/gpu: "8"}
