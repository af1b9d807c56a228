# For mpi-operator, run with --gang-scheduling=gangsched.
# It creates a scheduling.x-k8s.io PodGroup of the launcher and the workers, and sets their label and scheduler name.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: allreduce
spec:
  slotsPerWorker: 8
  # With WaitForWorkersReady the gang would wait for a launcher that waits for the gang.
  launcherCreationPolicy: AtStartup
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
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
          containers:
            - name: worker
              image: example.com/mpi-app
              resources:
                requests: {cpu: "8", memory: 64Gi, nvidia.com/gpu: "8"}
                limits: {nvidia.com/gpu: "8"}
