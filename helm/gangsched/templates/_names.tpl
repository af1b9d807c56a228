{{/* Short enough for a Service, which allows 63 characters. */}}
{{- define "gangsched.name" -}}
{{- $name := contains "gangsched" .Release.Name | ternary .Release.Name (printf "%s-gangsched" .Release.Name) -}}
{{- $name | replace "." "-" | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "gangsched.selector" -}}
app.kubernetes.io/name: gangsched
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "gangsched.labels" -}}
{{ include "gangsched.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{- define "gangsched.dashboard.name" -}}
{{ include "gangsched.name" . | trunc 53 | trimSuffix "-" }}-dashboard
{{- end -}}

{{/* Another name than the scheduler's, whose Service, disruption budget and ServiceMonitor must not select it. */}}
{{- define "gangsched.dashboard.selector" -}}
app.kubernetes.io/name: gangsched-dashboard
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "gangsched.dashboard.labels" -}}
{{ merge (include "gangsched.dashboard.selector" . | fromYaml) (include "gangsched.labels" . | fromYaml) | toYaml }}
{{- end -}}

{{/* The rules by which a reader learns the scheduler's settings, and whether it is alive. */}}
{{- define "gangsched.readScheduler" -}}
- apiGroups: [gangsched.io]
  resources: [gangschedulers]
  verbs: [get, list, watch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ first .Values.schedulerNames | quote }}, {{ printf "%s-heartbeat" (first .Values.schedulerNames) | quote }}]
  verbs: [get]
{{- end -}}

{{- define "gangsched.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end -}}

{{- define "gangsched.leaseNamespace" -}}
{{ .Values.leaseNamespace | default .Release.Namespace }}
{{- end -}}

{{/* The PromQL matchers for this release's series, as the ServiceMonitor labels them. */}}
{{- define "gangsched.series" -}}
namespace="{{ .Release.Namespace }}",job="{{ include "gangsched.name" . }}"
{{- end -}}

{{- /* The users as whom the built-in controllers create pods and workloads from templates, as a JSON list. */}}
{{- define "gangsched.controllers" -}}
{{- $controllers := list "system:kube-controller-manager" }}
{{- range list "job" "cronjob" "deployment" "replicaset" "statefulset" "daemon-set" "replication" }}
{{- $controllers = append $controllers (printf "system:serviceaccount:kube-system:%s-controller" .) }}
{{- end }}
{{- toJson $controllers }}
{{- end }}
