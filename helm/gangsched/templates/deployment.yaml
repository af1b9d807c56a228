{{- /* Helm would print a large number with an exponent. */}}
{{- define "gangsched.duration" }}
{{- if kindIs "string" . }}{{ . }}{{ else }}{{ printf "%ds" (int64 .) }}{{ end }}
{{- end }}
{{- $host := .Values.listen.host }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "gangsched.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gangsched.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if .Values.leaderElect }}
    # An old pod leaves only when a new one has loaded the cluster and can take over.
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- else }}
    # With no Lease, nothing else keeps two from running at once.
    type: Recreate
    {{- end }}
  selector:
    matchLabels: {{- include "gangsched.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "gangsched.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "gangsched.name" . }}
      {{- with .Values.priorityClass.name }}
      priorityClassName: {{ quote . }}
      {{- end }}
      # A Service named gangsched would add GANGSCHED_* variables, which is how flags are set.
      enableServiceLinks: false
      # Finishing binds and releasing the Lease take at most 7 s.
      terminationGracePeriodSeconds: 20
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
        - name: gangsched
          image: {{ include "gangsched.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            {{- range .Values.schedulerNames }}
            - --scheduler-name={{ . }}
            {{- end }}
            - --placement={{ .Values.placement }}
            - --reserve-after={{ include "gangsched.duration" .Values.reserveAfter }}
            - --usage-half-life={{ include "gangsched.duration" .Values.usageHalfLife }}
            - --flavor-label={{ .Values.flavorLabel }}
            - --preemption={{ .Values.preemption }}
            {{- with .Values.provisioningClass }}
            - --provisioning-class={{ . }}
            {{- end }}
            - --listen={{ contains ":" $host | ternary (printf "[%s]" $host) $host }}:{{ .Values.listen.port }}
            - --leader-elect={{ .Values.leaderElect }}
            - --lease-namespace={{ include "gangsched.leaseNamespace" . }}
            {{- if .Values.kubeconfig.secret }}
            - --kubeconfig=/etc/gangsched/{{ .Values.kubeconfig.key }}
            {{- end }}
            {{- with .Values.context }}
            - {{ printf "--context=%s" . | quote }}
            {{- end }}
          {{- with .Values.env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: {{ .Values.listen.port }}}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # Five minutes, because /healthz also fails while the API server is away, which no restart cures.
          # A stuck leader loses its Lease to the standby long before.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 30
          # A faulty set-up ends with one line, which `kubectl describe pod` then shows.
          terminationMessagePolicy: FallbackToLogsOnError
          {{- with .Values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.securityContext }}
          securityContext: {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- if .Values.kubeconfig.secret }}
          volumeMounts:
            - {name: kubeconfig, mountPath: /etc/gangsched, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: kubeconfig
          secret: {secretName: {{ quote .Values.kubeconfig.secret }}}
        # The client library writes a kubeconfig's inline certificates to files.
        - name: scratch
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "gangsched.selector" . | nindent 14 }}
      nodeSelector: {{- merge (dict "kubernetes.io/os" "linux") (.Values.nodeSelector | default dict) | toYaml | nindent 8 }}
      {{- with .Values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
