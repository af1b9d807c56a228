{{- /*
The CRD may be, or later become, another scheduler's. So it is rendered only where it is absent, and as a hook:
a hook is no part of the release, and no upgrade, rollback or uninstall touches what it made.
*/ -}}
{{- if .Values.coscheduling.createCRD }}
{{- if not (lookup "v1" "Namespace" "" "kube-system") }}
{{- fail "coscheduling.createCRD must see the cluster, or it might overwrite a CRD. Add --dry-run=server, or leave it off and run `gangsched crds --coscheduling | kubectl create -f -`" }}
{{- end }}
{{- $crd := .Files.Get "files/coscheduling.yaml" | fromYaml }}
{{- if not (lookup $crd.apiVersion $crd.kind "" $crd.metadata.name) }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/hook" "pre-install,pre-upgrade") }}
{{ toYaml $crd }}
{{- end }}
{{- end }}
