{{- if .Values.alerts.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "gangsched.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "gangsched.labels" . | fromYaml) (.Values.alerts.labels | default dict) | toYaml | nindent 4 }}
spec:
  groups:
    - name: gangsched
      rules: {{- .Files.Get "files/alerts.yaml" | replace "RELEASE" (include "gangsched.series" .) | fromYamlArray | toYaml | nindent 8 }}
{{- end }}
