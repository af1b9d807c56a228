# For Kubeflow Trainer v2. With podGroupPolicy it creates a scheduling.x-k8s.io PodGroup, but sets no scheduler name.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata:
  name: torch-gang
  labels:
    trainer.kubeflow.org/framework: torch
spec:
  mlPolicy:
    torch: {}
  podGroupPolicy:
    coscheduling: {}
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
