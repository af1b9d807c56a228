{{- if .Values.userPolicy.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "gangsched.name" . }}-user
  labels: {{- include "gangsched.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}]
    resourceRules:
      - apiGroups: [gangsched.io, scheduling.x-k8s.io, scheduling.sigs.k8s.io, scheduling.volcano.sh, scheduling.k8s.io]
        apiVersions: ["*"]
        resources: [podgroups]
        operations: [CREATE, UPDATE]
      - {apiGroups: [""], apiVersions: [v1], resources: [pods, replicationcontrollers], operations: [CREATE, UPDATE]}
      - {apiGroups: [batch], apiVersions: [v1], resources: [cronjobs], operations: [CREATE, UPDATE]}
      - {apiGroups: [apps], apiVersions: [v1], resources: [replicasets, daemonsets], operations: [CREATE, UPDATE]}
      - {apiGroups: [trainer.kubeflow.org], apiVersions: ["*"], resources: [trainingruntimes], operations: [CREATE, UPDATE]}
      {{- range .Files.Get "files/workloads.yaml" | fromYamlArray }}
      - {apiGroups: [{{ .group }}], apiVersions: ["*"], resources: [{{ .resource }}], operations: [CREATE, UPDATE]}
      {{- end }}
  matchConditions:
    # These only copy from an object whose author was checked when it was written.
    - name: not-a-controller
      expression: >-
        !(request.userInfo.username in {{ concat (include "gangsched.controllers" . | fromJsonArray) .Values.userPolicy.controllers | toJson }})
  variables:
    {{- /* Where the annotation can be written. A star stands for each item of a list, and two for each value of a map. */}}
    {{- $places := list "metadata" "spec" "spec.template.metadata" "spec.jobTemplate.metadata" "spec.jobTemplate.spec.template.metadata"
      "spec.leaderWorkerTemplate.leaderTemplate.metadata" "spec.leaderWorkerTemplate.workerTemplate.metadata"
      "spec.replicatedJobs.*.template.metadata" "spec.replicatedJobs.*.template.spec.template.metadata"
      "spec.template.spec.replicatedJobs.*.template.metadata" "spec.template.spec.replicatedJobs.*.template.spec.template.metadata"
      "spec.podTemplateOverrides.*.metadata" "spec.tasks.*.template.metadata"
      "spec.pytorchReplicaSpecs.**.template.metadata" "spec.tfReplicaSpecs.**.template.metadata" "spec.mpiReplicaSpecs.**.template.metadata"
      "spec.headGroupSpec.template.metadata" "spec.workerGroupSpecs.*.template.metadata" "spec.submitterPodTemplate.metadata"
      "spec.rayClusterSpec.headGroupSpec.template.metadata" "spec.rayClusterSpec.workerGroupSpecs.*.template.metadata"
      "spec.driver" "spec.executor" "spec.driver.template.metadata" "spec.executor.template.metadata" }}
    {{- $read := `annotations[?'gangsched.io/user'].orValue('').replace('\n', ' ')` }}
    # The users that the object names, and those that it named before. Lists can be flattened only as lines of text.
    - name: users
      expression: >-
        [dyn(object), dyn(oldObject)].map(each, each == null ? [''] : [
        {{- range $places }}
        {{- $parts := regexSplit `\.\?\*+\.\?` (replace "." ".?" .) 2 }}
        {{- if contains "**" . }}
        each.?{{ first $parts }}.orValue({}).map(key, each.?{{ first $parts }}.value()[key].?{{ last $parts }}.?{{ $read }}).join('\n'),
        {{- else if contains "*" . }}
        each.?{{ first $parts }}.orValue([]).map(item, item.?{{ last $parts }}.?{{ $read }}).join('\n'),
        {{- else }}
        each.?{{ first $parts }}.?{{ $read }},
        {{- end }}
        {{- end }}
        ''].join('\n').split('\n'))
    # A name that was there before passes, so that others can still edit the object.
    - name: others
      expression: variables.users[0].filter(user, !(user in ['', request.userInfo.username]) && !(user in variables.users[1]))
  validations:
    - expression: size(variables.others) == 0
      reason: Forbidden
      messageExpression: >-
        'the annotation gangsched.io/user must be ' + request.userInfo.username + ', who makes this request, and not '
        + string(variables.others[0])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "gangsched.name" . }}-user
  labels: {{- include "gangsched.labels" . | nindent 4 }}
spec:
  policyName: {{ include "gangsched.name" . }}-user
  validationActions: [Deny]
{{- end }}
