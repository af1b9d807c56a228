# The pods of both Jobs are one gang. The coordinator starts only where the workers fit too.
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
            spec:
              schedulerName: gangsched
              restartPolicy: Never
              containers:
                - name: coordinator
                  image: example.com/trainer
                  resources:
                    requests: {cpu: "1", memory: 2Gi}
    - name: worker
      dependsOn:
        - {name: coordinator, status: Ready}
      template:
        spec:
          completions: 4
          parallelism: 4
          backoffLimit: 0
          template:
            spec:
              schedulerName: gangsched
              restartPolicy: Never
              containers:
                - name: worker
                  image: example.com/trainer
                  resources:
                    requests: {cpu: "8", memory: 64Gi, nvidia.com/gpu: "8"}
                    limits: {nvidia.com/gpu: "8"}
