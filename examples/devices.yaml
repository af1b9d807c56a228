# A Job whose two pods start together, each with four GPUs from a DRA driver. Try it on `gangsched sandbox --dra`.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: four-gpus
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly:
            deviceClassName: gpu.nvidia.com
            count: 4
            selectors:
              - cel:
                  expression: device.capacity['gpu.nvidia.com'].memory.compareTo(quantity('40Gi')) >= 0
---
apiVersion: batch/v1
kind: Job
metadata:
  name: claims
spec:
  completions: 2
  parallelism: 2
  template:
    metadata:
      annotations:
        gangsched.io/min-member: all
    spec:
      schedulerName: gangsched
      restartPolicy: Never
      resourceClaims:
        - {name: gpus, resourceClaimTemplateName: four-gpus}
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            requests: {cpu: 100m, memory: 32Mi}
            claims: [{name: gpus}]
