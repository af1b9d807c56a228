{{- if .Values.priorityPolicy.enabled }}
# A ResourceQuota can limit the priority classes of pods, but it does not see those of PodGroups.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "gangsched.name" . }}-priority
  labels: {{- include "gangsched.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [gangsched.io, scheduling.x-k8s.io, scheduling.sigs.k8s.io, scheduling.volcano.sh]
        apiVersions: ["*"]
        resources: [podgroups]
        operations: [CREATE, UPDATE]
  variables:
    - name: named
      expression: object.?spec.?priorityClassName.orValue('')
    - name: before
      expression: "oldObject == null ? '' : oldObject.?spec.?priorityClassName.orValue('')"
  validations:
    # A class that stays as it is passes, so that others can still edit the PodGroup and write its status.
    - expression: >-
        variables.named in {{ prepend .Values.priorityPolicy.openClasses "" | toJson }}
        || variables.named == variables.before
        || authorizer.group('scheduling.k8s.io').resource('priorityclasses')
        .namespace(request.namespace).name(variables.named).check('use').allowed()
      reason: Forbidden
      messageExpression: >-
        request.userInfo.username + ' may not use the priority class ' + string(variables.named) + ' in the namespace '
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
