{{- if .Values.priorityClass.create }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ quote .Values.priorityClass.name }}
  labels: {{- include "gangsched.labels" . | nindent 4 }}
value: {{ int64 .Values.priorityClass.value }}
description: For gangsched's own pods, not for workloads.
{{- end }}
