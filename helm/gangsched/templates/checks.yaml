{{- /* Values that do not go together. A schema could refuse them too, but could not say why. */ -}}
{{- if and (not .Values.leaderElect) (gt (int .Values.replicas) 1) }}
{{- fail "leaderElect=false needs replicas=1, since two active schedulers would give out the same room twice" }}
{{- end }}
{{- if and .Values.context (not .Values.kubeconfig.secret) }}
{{- fail "context names a context of a kubeconfig, so set kubeconfig.secret too" }}
{{- end }}
{{- if and (.Values.sharedDashboard).enabled .Values.kubeconfig.secret }}
{{- fail "sharedDashboard shows the cluster that it runs in, so it does not go with kubeconfig.secret" }}
{{- end }}
{{- with .Values.priorityClass }}
{{- if and .create (or (not .name) (hasPrefix "system-" .name)) }}
{{- fail "priorityClass.create needs a priorityClass.name that does not begin with system-" }}
{{- end }}
{{- end }}
