{{- if .Values.queuePolicy.enabled }}
# A bind records the pod's queue in an annotation, from which a restarted scheduler rebuilds each queue's use.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "gangsched.name" . }}-queue
  labels: {{- include "gangsched.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [UPDATE]
  matchConditions:
    - name: bound-by-gangsched
      expression: has(oldObject.spec.nodeName) && oldObject.spec.schedulerName in {{ toJson .Values.schedulerNames }}
  validations:
    - expression: >-
        object.metadata.?annotations[?'internal.gangsched.io/queue'].orValue('')
        == oldObject.metadata.?annotations[?'internal.gangsched.io/queue'].orValue('')
      reason: Forbidden
      message: the annotation internal.gangsched.io/queue says which queue a bound pod is charged to, and cannot change
    - expression: >-
        object.metadata.?annotations[?'internal.gangsched.io/user'].orValue('')
        == oldObject.metadata.?annotations[?'internal.gangsched.io/user'].orValue('')
      reason: Forbidden
      message: the annotation internal.gangsched.io/user says which user a bound pod is charged to, and cannot change
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "gangsched.name" . }}-queue
  labels: {{- include "gangsched.labels" . | nindent 4 }}
spec:
  policyName: {{ include "gangsched.name" . }}-queue
  validationActions: [Deny]
{{- end }}
