{{- if .Values.priorityPolicy.enabled }}
{{- /* The API server writes the default class into each pod that names none, before any policy sees it. */}}
{{- $open := prepend .Values.priorityPolicy.openClasses "" }}
{{- range (lookup "scheduling.k8s.io/v1" "PriorityClass" "" "").items }}
{{- if .globalDefault }}{{ $open = append $open .metadata.name }}{{ end }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "gangsched.name" . }}-priority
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
      # A pod's class and scheduler cannot be changed.
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [replicationcontrollers], operations: [CREATE, UPDATE]}
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs], operations: [CREATE, UPDATE]}
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, replicasets, statefulsets, daemonsets]
        operations: [CREATE, UPDATE]
  matchConditions:
    # These only copy a template, whose author was checked when it was written.
    - name: not-a-built-in-controller
      expression: >-
        !(request.userInfo.username in {{ include "gangsched.controllers" . }})
  variables:
    # The class that the object names, and the one that it named before. Other schedulers' pods count as naming none.
    - name: classes
      expression: >-
        [object, oldObject].map(each, each == null || !has(each.spec) ? ''
        : request.resource.resource == 'podgroups' ? each.spec.?priorityClassName.orValue('')
        : [each.spec.?jobTemplate.?spec.orValue(each.spec).?template.?spec.orValue(each.spec)].map(pod,
        pod.?schedulerName.orValue('') in {{ toJson .Values.schedulerNames }} ? pod.?priorityClassName.orValue('') : '')[0])
    - name: named
      expression: string(variables.classes[0])
  validations:
    # A class that stays as it is passes, so that others can still edit the object and write its status.
    - expression: >-
        variables.named in {{ toJson $open }}
        || variables.named == variables.classes[1]
        || authorizer.group('scheduling.k8s.io').resource('priorityclasses')
        .namespace(request.namespace).name(variables.named).check('use').allowed()
      reason: Forbidden
      messageExpression: >-
        request.userInfo.username + ' may not use the priority class ' + variables.named + ' in the namespace '
        + request.namespace + '; an administrator can grant the verb use on that class'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "gangsched.name" . }}-priority
  labels: {{- include "gangsched.labels" . | nindent 4 }}
spec:
  policyName: {{ include "gangsched.name" . }}-priority
  validationActions: [Deny]
{{- end }}
