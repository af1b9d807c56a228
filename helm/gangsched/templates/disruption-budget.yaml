{{- if .Values.disruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "gangsched.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gangsched.labels" . | nindent 4 }}
spec:
  # Neither a single replica nor a broken one may block a drain.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "gangsched.selector" . | nindent 6 }}
{{- end }}
