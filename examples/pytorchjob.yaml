# For Kubeflow's training-operator v1. The master and the workers are one gang.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: pretrain
  annotations:
    gangsched.io/topology-preferred: topology.kubernetes.io/zone
spec:
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      restartPolicy: OnFailure
      template:
        spec:
          schedulerName: gangsched
          containers:
            - name: pytorch
              image: example.com/trainer
              resources:
                requests: {cpu: "8", memory: 64Gi, nvidia.com/gpu: "8"}
                limits: {nvidia.com/gpu: "8"}
    Worker:
      replicas: 3
      restartPolicy: OnFailure
      template:
        spec:
          schedulerName: gangsched
          containers:
            - name: pytorch
              image: example.com/trainer
              resources:
                requests: {cpu: "8", memory: 64Gi, nvidia.com/gpu: "8"}
                limits: {nvidia.com/gpu: "8"}
