# JobSet creates no PodGroup, so write one. The label makes one gang of the pods of both Jobs.
# Leave out dependsOn and an InOrder startupPolicy: the first Job would wait for pods that are never created.
apiVersion: gangsched.io/v1alpha1
kind: PodGroup
metadata:
  name: sweep
spec:
  minMember: 5
  roles:
    - {name: coordinator, minMember: 1}
    - {name: worker, minMember: 4}
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: sweep
spec:
  failurePolicy:
    maxRestarts: 3
  replicatedJobs:
    - name: coordinator
      template:
        spec:
          completions: 1
          parallelism: 1
          backoffLimit: 0
          template:
            metadata:
              labels:
                scheduling.x-k8s.io/pod-group: sweep
                gangsched.io/role: coordinator
            spec:
              schedulerName: gangsched
              restartPolicy: Never
              containers:
                - name: coordinator
                  image: example.com/trainer
                  resources:
                    requests: {cpu: "1", memory: 2Gi}
    - name: worker
      template:
        spec:
          completions: 4
          parallelism: 4
          backoffLimit: 0
          template:
            metadata:
              labels:
                scheduling.x-k8s.io/pod-group: sweep
                gangsched.io/role: worker
            spec:
              schedulerName: gangsched
              restartPolicy: Never
              containers:
                - name: worker
                  image: example.com/trainer
                  resources:
                    requests: {cpu: "8", memory: 64Gi, nvidia.com/gpu: "8"}
                    limits: {nvidia.com/gpu: "8"}
