# The head and each group's minReplicas are one gang.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: tune
spec:
  headGroupSpec:
    rayStartParams: {}
    template:
      spec:
        schedulerName: gangsched
        containers:
          - name: head
            image: example.com/ray-app
            resources:
              requests: {cpu: "1", memory: 2Gi}
  workerGroupSpecs:
    - groupName: gpu
      replicas: 2
      minReplicas: 2
      maxReplicas: 2
      rayStartParams: {}
      template:
        spec:
          schedulerName: gangsched
          containers:
            - name: worker
              image: example.com/ray-app
              resources:
                requests: {cpu: "8", memory: 64Gi, nvidia.com/gpu: "8"}
                limits: {nvidia.com/gpu: "8"}
