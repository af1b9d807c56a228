{{- if .Values.dashboard.enabled }}
{{- $source := dict "type" "prometheus" "uid" "${datasource}" }}
{{- $panels := list }}
{{- range $index, $panel := .Files.Get "files/panels.yaml" | replace "RELEASE" (include "gangsched.series" .) | fromYamlArray }}
  {{- $targets := list }}
  {{- range $legend, $query := $panel.queries }}
    {{- $targets = append $targets (dict "refId" (printf "Q%d" (len $targets)) "legendFormat" $legend "expr" $query) }}
  {{- end }}
  {{- $panels = append $panels (dict
    "id" (add1 $index)
    "type" "timeseries"
    "title" $panel.title
    "datasource" $source
    "gridPos" (dict "x" (mod $index 3 | mul 8) "y" (div $index 3 | mul 8) "w" 8 "h" 8)
    "fieldConfig" (dict "defaults" (dict "unit" $panel.unit "min" 0) "overrides" list)
    "targets" $targets) }}
{{- end }}
{{- $title := printf "gangsched (%s/%s)" .Release.Namespace .Release.Name }}
{{- $dashboard := dict
  "uid" (printf "gangsched-%s" (sha256sum $title | trunc 12))
  "title" $title
  "schemaVersion" 39
  "refresh" "1m"
  "time" (dict "from" "now-6h" "to" "now")
  "templating" (dict "list" (list (dict "name" "datasource" "type" "datasource" "query" "prometheus")))
  "panels" $panels }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "gangsched.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "gangsched.labels" . | fromYaml) (.Values.dashboard.labels | default dict) | toYaml | nindent 4 }}
data:
  {{ $dashboard.uid }}.json: | {{- toPrettyJson $dashboard | nindent 4 }}
{{- end }}
