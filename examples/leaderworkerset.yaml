# Each replica is a gang. Its leader starts only where its worker fits too, and that room is reserved meanwhile.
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
            resources:
              requests: {cpu: "8", memory: 64Gi, nvidia.com/gpu: "8"}
              limits: {nvidia.com/gpu: "8"}
