# For Kubeflow's Spark operator, run with --enable-batch-scheduler --kube-scheduler-names=gangsched.
# The driver starts only where the executors fit too, and their room is reserved until it has created them.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: nightly
spec:
  batchScheduler: gangsched
  type: Python
  mode: cluster
  sparkVersion: 4.0.0
  image: example.com/spark-app
  mainApplicationFile: local:///app/nightly.py
  # The operator reads these sizes as Kubernetes quantities, so it skips 4g and takes 512m for half a byte.
  # Both it and Spark understand 4G. It counts the overhead only if that is written out.
  driver:
    cores: 1
    memory: 2G
    memoryOverhead: 1G
    serviceAccount: spark-operator-spark
  executor:
    instances: 4
    cores: 2
    memory: 4G
    memoryOverhead: 1G
