# For KubeRay, run with --batch-scheduler=scheduler-plugins. It fixes the pods' scheduler name, so run gangsched with
# --scheduler-name=gangsched --scheduler-name=scheduler-plugins-scheduler, and no other scheduler of that name.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: tune
  labels:
    ray.io/gang-scheduling-enabled: "true"
spec:
  headGroupSpec:
    rayStartParams: {}
    template:
      spec:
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
          containers:
            - name: worker
              image: example.com/ray-app
              resources:
                requests: {cpu: "8", memory: 64Gi, nvidia.com/gpu: "8"}
                limits: {nvidia.com/gpu: "8"}
