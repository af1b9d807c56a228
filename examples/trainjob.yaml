# For Kubeflow Trainer v2. The runtime names the scheduler, so each TrainJob that uses it is a gang.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata:
  name: torch-gang
  labels:
    trainer.kubeflow.org/framework: torch
spec:
  mlPolicy:
    torch: {}
  template:
    spec:
      replicatedJobs:
        - name: node
          template:
            metadata:
              labels:
                trainer.kubeflow.org/trainjob-ancestor-step: trainer
            spec:
              template:
                spec:
                  schedulerName: gangsched
                  containers:
                    - name: node
                      image: example.com/trainer
                      resources:
                        requests: {cpu: "8", memory: 64Gi, nvidia.com/gpu: "8"}
                        limits: {nvidia.com/gpu: "8"}
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: finetune
spec:
  runtimeRef:
    kind: TrainingRuntime
    name: torch-gang
  trainer:
    numNodes: 4
