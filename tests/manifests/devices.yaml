apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu}
spec:
  selectors:
    - cel: {expression: "device.driver == 'x.io'"}
  config:
    - opaque: {driver: x.io, parameters: {token: hunter2}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: a}
spec:
  driver: x.io
  nodeName: a
  pool: {name: a, generation: 2, resourceSliceCount: 1}
  devices:
    - name: gpu-0
      attributes: {index: {int: 0}, y.io/firmware: {version: 1.2.3}}
      capacity: {memory: {value: 1Ki}}
    - name: gpu-1
      attributes: {index: {int: 1}, y.io/firmware: {version: 1.2.3}}
      capacity: {memory: {value: 1Ki}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: one}
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly: {deviceClassName: gpu, count: 1}
      config:
        - opaque: {driver: x.io, parameters: {token: hunter2}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: shared}
spec:
  devices:
    requests:
      - name: gpu
        exactly: {deviceClassName: gpu}
    config:
      - opaque: {driver: x.io, parameters: {token: hunter2}}
