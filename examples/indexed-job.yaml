# A Job whose four pods start together. It needs no operator and no PodGroup: the annotation makes the gang.
apiVersion: batch/v1
kind: Job
metadata:
  name: ranks
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  template:
    metadata:
      annotations:
        gangsched.io/min-member: all
    spec:
      schedulerName: gangsched
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sh, -c, 'echo "rank $JOB_COMPLETION_INDEX"; sleep 60']
          resources:
            requests: {cpu: 100m, memory: 32Mi}
