{{- if and .Values.flowSchema.enabled .Values.leaderElect }}
# All requests of one service account share their queues, so a renewal would wait behind a large gang's binds.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ include "gangsched.name" . }}-lease
  labels: {{- include "gangsched.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: {{ include "gangsched.name" . }}, namespace: {{ .Release.Namespace | quote }}}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: [{{ include "gangsched.leaseNamespace" . | quote }}]
{{- end }}
