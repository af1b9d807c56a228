{{- if (.Values.sharedDashboard).enabled }}
{{- $name := include "gangsched.dashboard.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gangsched.dashboard.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "gangsched.dashboard.labels" . | nindent 4 }}
rules:
  # Reviews are questions, and store nothing.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods, nodes, namespaces, resourcequotas, limitranges, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  {{- range .Files.Get "files/workloads.yaml" | fromYamlArray }}
  - apiGroups: [{{ .group }}]
    resources: [{{ .resource }}]
    verbs: [list, watch]
  {{- end }}
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csidrivers, csinodes, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices, devicetaintrules, resourceclaims, resourceclaimtemplates]
    verbs: [list, watch]
  - apiGroups: [gangsched.io]
    resources: [podgroups, gangqueues, gangbookings, gangusages]
    verbs: [list, watch]
  - apiGroups: [scheduling.x-k8s.io, scheduling.sigs.k8s.io, scheduling.volcano.sh, scheduling.k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  {{- include "gangsched.readScheduler" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "gangsched.dashboard.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
