apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "gangsched.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gangsched.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "gangsched.name" . }}
  labels: {{- include "gangsched.labels" . | nindent 4 }}
rules:
  # A Job counts an evicted pod as failed unless its finalizer is patched off first. A pod is deleted only when a
  # disruption budget has kept it from a reclaim for its queue's longest grace period.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [nodes, namespaces, resourcequotas]
    verbs: [list, watch]
  # A claim that waits for its first consumer is given its volume or its node by the scheduler.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch, patch]
  # Workloads. Those that can be suspended are preempted that way, since an eviction would fail them.
  {{- range .Files.Get "files/workloads.yaml" | fromYamlArray }}
  - apiGroups: [{{ .group }}]
    resources: [{{ .resource }}]
    verbs: [get, list, watch{{ if or .suspend $.Values.holdAnyWorkload }}, patch{{ end }}]
  {{- end }}
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csidrivers, csinodes, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  # Dynamic Resource Allocation. Only deviceclasses are watched until one exists. A claim is created, for its pod to own,
  # where devices meet a plain request for an extended resource.
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices, devicetaintrules, resourceclaimtemplates]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/status, resourceclaims/binding]
    verbs: [update, patch]
  {{- if .Values.provisioningClass }}
  # A gang asks for nodes with a ProvisioningRequest, which describes its pods by PodTemplates.
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests]
    verbs: [list, watch, create, delete]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [list, watch, create, delete]
  {{- end }}
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # The CRD of a workload, or of another scheduler's PodGroup, may be installed at any time.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  - apiGroups: [gangsched.io]
    resources: [podgroups, gangqueues, gangbookings]
    verbs: [get, list, watch]
  # A gang that runs past its queue's maximum is held by its PodGroup's spec.hold.
  - apiGroups: [gangsched.io]
    resources: [podgroups, podgroups/status, gangqueues/status, gangbookings/status]
    verbs: [patch]
  - apiGroups: [gangsched.io]
    resources: [gangusages]
    verbs: [get, list, create, update]
  - apiGroups: [gangsched.io]
    resources: [gangschedulers]
    resourceNames: [{{ first .Values.schedulerNames | quote }}]
    verbs: [get, create, patch]
  - apiGroups: [scheduling.x-k8s.io, scheduling.sigs.k8s.io, scheduling.volcano.sh, scheduling.k8s.io]
    resources: [podgroups]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.x-k8s.io, scheduling.sigs.k8s.io, scheduling.volcano.sh, scheduling.k8s.io]
    resources: [podgroups/status]
    verbs: [patch]
  # Where Volcano's CRD has no status subresource, status is written on the object.
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "gangsched.name" . }}
  labels: {{- include "gangsched.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "gangsched.name" . }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "gangsched.name" . }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "gangsched.name" . }}
  namespace: {{ include "gangsched.leaseNamespace" . | quote }}
  labels: {{- include "gangsched.labels" . | nindent 4 }}
rules:
  # The record of evictions. A server-side apply names the object that it creates, so the name limits that too.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ printf "%s-evictions" (first .Values.schedulerNames) | quote }}]
    verbs: [get, create, patch]
  # Without leader election, this Lease shows that the scheduler is alive.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ printf "%s-heartbeat" (first .Values.schedulerNames) | quote }}]
    verbs: [create, patch]
  {{- if .Values.leaderElect }}
  # RBAC cannot limit a plain create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ first .Values.schedulerNames | quote }}]
    verbs: [get, update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "gangsched.name" . }}
  namespace: {{ include "gangsched.leaseNamespace" . | quote }}
  labels: {{- include "gangsched.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "gangsched.name" . }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "gangsched.name" . }}, namespace: {{ .Release.Namespace | quote }}}
