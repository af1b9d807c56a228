apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.gangsched.io
spec:
  group: gangsched.io
  scope: Namespaced
  names: {kind: PodGroup, listKind: PodGroupList, plural: podgroups, singular: podgroup, shortNames: [gang, gangs]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Scheduled, type: integer, jsonPath: .status.scheduled}
        - {name: Minimum, type: integer, jsonPath: .spec.minMember}
        - {name: Reason, type: string, jsonPath: .status.reason}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: .status.message, priority: 1}
      schema:
        openAPIV3Schema:
          type: object
          description: >-
            A gang: pods that start together or not at all. A pod joins with schedulerName gangsched and
            the label scheduling.x-k8s.io/pod-group set to this object's name.
          required: [spec]
          x-kubernetes-validations:
            - rule: size(self.metadata.name) <= 63
              message: the name may have at most 63 characters, since pods carry it in a label
          properties:
            metadata: {type: object}
            spec:
              type: object
              description: What the gang needs.
              required: [minMember]
              properties:
                minMember:
                  type: integer
                  format: int32
                  minimum: 1
                  maximum: 10000
                  description: How many members must start together. Any others bind as room allows.
                scheduleTimeoutSeconds:
                  type: integer
                  format: int32
                  minimum: 0
                  description: >-
                    How long reserved room may wait to be bound, or be kept for a lost member. 0 or unset
                    means 60. The gang does not fail at the timeout, and may wait for room for any time.
                priorityClassName:
                  type: string
                  maxLength: 253
                  description: The gang's PriorityClass. Unset means the highest priority among the members.
                  x-kubernetes-validations:
                    - rule: "!self.startsWith('system-')"
                      message: a PodGroup may not name a system-* priority class
            status:
              type: object
              description: What the scheduler has seen and decided.
              properties:
                phase:
                  type: string
                  enum: [Pending, Scheduling, Running, Finished, Failed]
                  description: No phase is final, since new pods start a new run.
                reason: {type: string, description: "Why members wait, in one word. Absent when none does."}
                message: {type: string, description: "The gang's state in one sentence."}
                members: {type: integer, format: int32, description: Pods that wait or are bound. Ended and terminating pods are not members.}
                scheduled: {type: integer, format: int32, description: Members that are bound to a node.}
                running: {type: integer, format: int32, description: Members in the phase Running.}
                succeeded: {type: integer, format: int32, description: "Pods of this run that succeeded, deleted ones included."}
                failed: {type: integer, format: int32, description: Pods that failed and still exist.}
                queuedSince:
                  type: string
                  format: date-time
                  description: When the gang first had its minimum of members. Among equal priorities, the oldest goes first.
                successes:
                  type: array
                  description: The scheduler's own record of successes, which outlives the pods. Its form may change.
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    properties:
                      run: {type: string, description: The bind attempt that started the run.}
                      controller: {type: string, description: The UID of the pods' controller.}
                      role: {type: string, description: The pods' role.}
                      count: {type: integer, format: int32, description: How many succeeded.}
                conditions:
                  type: array
                  description: Scheduled, Reserved, Degraded and Preempted. The last three appear once they have been true.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string, maxLength: 316, description: Which condition this is.}
                      status: {type: string, enum: ["True", "False", Unknown], description: Whether it holds.}
                      reason: {type: string, maxLength: 1024, description: "Why, in one word."}
                      message: {type: string, maxLength: 32768, description: "Why, in one sentence."}
                      observedGeneration: {type: integer, format: int64, description: The generation that was judged.}
                      lastTransitionTime: {type: string, format: date-time, description: When the status last changed.}
