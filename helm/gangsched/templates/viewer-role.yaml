{{- $groups := (.Values.viewerRole).groups }}
{{- if or .Values.aggregateRoles $groups }}
# These kinds are in no namespace, so only a ClusterRoleBinding grants them. Not GangUsages, which name every user.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "gangsched.name" . }}-viewer
  labels: {{- include "gangsched.labels" . | nindent 4 }}
rules:
  - apiGroups: [gangsched.io]
    resources: [gangqueues, gangqueues/status, gangbookings, gangbookings/status]
    verbs: [get, list, watch]
  {{- include "gangsched.readScheduler" . | nindent 2 }}
{{- end }}
{{- if $groups }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "gangsched.name" . }}-viewer
  labels: {{- include "gangsched.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "gangsched.name" . }}-viewer}
subjects:
  {{- range $groups }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
{{- end }}
