# Headless, since each replica has metrics of its own.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "gangsched.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gangsched.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "gangsched.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.listen.port }}, targetPort: http}
