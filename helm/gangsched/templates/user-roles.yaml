{{- if .Values.aggregateRoles }}
{{- $groups := .Values.coscheduling.createCRD | ternary "gangsched.io, scheduling.x-k8s.io" "gangsched.io" }}
# Kubernetes folds view into edit, and edit into admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "gangsched.name" . }}-view
  labels:
    {{- include "gangsched.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [{{ $groups }}]
    resources: [podgroups, podgroups/status]
    verbs: [get, list, watch]
  - apiGroups: [gangsched.io]
    resources: [gangqueues, gangqueues/status, gangbookings, gangbookings/status, gangusages, gangschedulers]
    verbs: [get, list, watch]
  # Whether the scheduler is alive.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ first .Values.schedulerNames | quote }}, {{ printf "%s-heartbeat" (first .Values.schedulerNames) | quote }}]
    verbs: [get]
  # `gangsched status` and `explain` read workloads, and not every operator adds its own to the view role.
  {{- range .Files.Get "files/workloads.yaml" | fromYamlArray }}
  {{- if contains "." .group }}
  - apiGroups: [{{ .group }}]
    resources: [{{ .resource }}]
    verbs: [get, list, watch]
  {{- end }}
  {{- end }}
---
# Not GangQueues or GangBookings, which set everybody's share, nor status, which holds a gang's place in line.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "gangsched.name" . }}-edit
  labels:
    {{- include "gangsched.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [{{ $groups }}]
    resources: [podgroups]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
