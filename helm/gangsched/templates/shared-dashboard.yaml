{{- if (.Values.sharedDashboard).enabled }}
{{- $name := include "gangsched.dashboard.name" . }}
{{- /* After `helm upgrade --reuse-values`, the chart's own defaults are missing. */}}
{{- $own := .Values.sharedDashboard }}
{{- $port := $own.port | default 8642 }}
{{- $scheme := empty $own.tlsSecret | ternary "http" "https" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gangsched.dashboard.labels" . | nindent 4 }}
spec:
  replicas: {{ dig "replicas" 1 $own }}
  selector:
    matchLabels: {{- include "gangsched.dashboard.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "gangsched.dashboard.labels" . | fromYaml) ($own.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $own.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      # Its own Service would set GANGSCHED_DASHBOARD_PORT.
      enableServiceLinks: false
      {{- with .Values.podSecurityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: dashboard
          image: {{ include "gangsched.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - dashboard
            - --shared
            - --address=
            - --port={{ $port }}
            {{- range .Values.schedulerNames }}
            - --scheduler-name={{ . }}
            {{- end }}
            {{- if $own.tlsSecret }}
            - --tls-cert=/etc/gangsched/tls/tls.crt
            - --tls-key=/etc/gangsched/tls/tls.key
            {{- end }}
          ports:
            - {name: {{ $scheme }}, containerPort: {{ $port }}}
          # No route is open to a probe without a token. It listens only once it has read the cluster.
          readinessProbe:
            tcpSocket: {port: {{ $scheme }}}
            periodSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          {{- with $own.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.securityContext }}
          securityContext: {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with $own.tlsSecret }}
          volumeMounts:
            - {name: tls, mountPath: /etc/gangsched/tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: {{ quote . }}}
      {{- end }}
      nodeSelector: {{- merge (dict "kubernetes.io/os" "linux") (.Values.nodeSelector | default dict) | toYaml | nindent 8 }}
      {{- with .Values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gangsched.dashboard.labels" . | nindent 4 }}
  {{- with $own.serviceAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  # Each replica has its own names for hidden gangs, so a proxy should stay with one.
  sessionAffinity: ClientIP
  selector: {{- include "gangsched.dashboard.selector" . | nindent 4 }}
  ports:
    - {name: {{ $scheme }}, port: {{ $port }}, targetPort: {{ $scheme }}}
{{- end }}
