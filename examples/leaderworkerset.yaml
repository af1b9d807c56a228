# Each replica is a gang. Its leader starts only where its worker fits too, and that room is held meanwhile.
# The controller needs gangSchedulingManagement.schedulerProvider: volcano, and the cluster Volcano's PodGroup CRD.
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: serve
spec:
  replicas: 2
  startupPolicy: LeaderReady
  leaderWorkerTemplate:
    size: 2
    workerTemplate:
      spec:
        schedulerName: gangsched
        containers:
          - name: model
            image: example.com/model-server
            # GPUs go under requests as well, or the controller leaves them out of minResources.
            resources:
              requests: {cpu: "8", memory: 64Gi, nvidia.com/gpu: "8"}
              limits: {nvidia.com/gpu: "8"}
