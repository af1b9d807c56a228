# The workers start together, and only where the launcher fits too.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: allreduce
spec:
  slotsPerWorker: 8
  launcherCreationPolicy: WaitForWorkersReady
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          schedulerName: gangsched
          containers:
            - name: launcher
              image: example.com/mpi-app
              command: [mpirun, -n, "16", /app/allreduce]
              resources:
                requests: {cpu: "1", memory: 2Gi}
    Worker:
      replicas: 2
      template:
        spec:
          schedulerName: gangsched
          containers:
            - name: worker
              image: example.com/mpi-app
              resources:
                requests: {cpu: "8", memory: 64Gi, nvidia.com/gpu: "8"}
                limits: {nvidia.com/gpu: "8"}
