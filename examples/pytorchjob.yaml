# For Kubeflow's training-operator v1, run with --gang-scheduler-name=gangsched.
# It creates a scheduling.x-k8s.io PodGroup, and sets the pods' label and scheduler name.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: pretrain
  annotations:
    # The operator copies the job's annotations to the PodGroup when it creates that.
    gangsched.io/topology-preferred: topology.kubernetes.io/zone
spec:
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      restartPolicy: OnFailure
      template:
        spec:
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
          containers:
            - name: pytorch
              image: example.com/trainer
              resources:
                requests: {cpu: "8", memory: 64Gi, nvidia.com/gpu: "8"}
                limits: {nvidia.com/gpu: "8"}
