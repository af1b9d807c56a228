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
        # A column of type date would show a time in the future as <invalid>.
        - {name: Start, type: string, jsonPath: .status.estimatedStartTime}
        - {name: Guess, type: string, jsonPath: .status.guessedStartTime}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Queue, type: string, jsonPath: .status.queue, priority: 1}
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
              x-kubernetes-validations:
                - rule: "!has(self.roles) || self.roles.map(role, role.minMember).sum() <= self.minMember"
                  message: the roles' minMember values may not add up to more than spec.minMember
                  fieldPath: .roles
              properties:
                minMember:
                  type: integer
                  format: int32
                  minimum: 1
                  maximum: 10000
                  description: How many members must start together. Any others bind as room allows.
                minResources:
                  type: object
                  maxProperties: 64
                  description: >-
                    The room needed to start, counting members that do not exist yet, such as a Spark driver's
                    executors. It is held from the first member's bind until the timeout. It is ignored where
                    minMember is above 1, since the members' own requests then decide.
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    maxLength: 40
                    minimum: 0
                    # Not a CEL rule: Kubernetes 1.30 ignores maxLength here when it prices one, and refuses the CRD.
                    pattern: '^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]{1,3}|[KMGTPE]i|[numkMGTPE])?$'
                roles:
                  type: array
                  maxItems: 64
                  description: >-
                    Minimums within the minimum, so that a launcher and 16 workers is not any 17 pods. A pod takes a
                    role with the label gangsched.io/role. Any members may make up the rest of minMember.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name, minMember]
                    properties:
                      name:
                        type: string
                        maxLength: 63
                        description: The value of the members' gangsched.io/role label.
                        x-kubernetes-validations:
                          - rule: self.matches('^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$')
                            message: must be a label value, such as worker
                      minMember:
                        type: integer
                        format: int32
                        minimum: 0
                        maximum: 10000
                        description: How many members of this role must start with the gang.
                topology:
                  type: object
                  description: How close together the members run. The nodes that share a label's value are a domain.
                  properties:
                    required:
                      type: string
                      maxLength: 317
                      description: A node label. All members run in one of its domains, the tightest that holds them.
                      x-kubernetes-validations: &label-key
                        - rule: >-
                            self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?'
                            + '[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                          message: must be the key of a node label, such as topology.kubernetes.io/zone
                    preferred:
                      type: array
                      maxItems: 8
                      description: Node labels, widest first. Members use as few domains as they can, level by level.
                      x-kubernetes-list-type: atomic
                      x-kubernetes-validations:
                        - rule: self.all(key, self.exists_one(other, other == key))
                          message: a label may be named only once
                      items:
                        type: string
                        maxLength: 317
                        x-kubernetes-validations: *label-key
                scheduleTimeoutSeconds:
                  type: integer
                  format: int32
                  minimum: 0
                  description: >-
                    How long reserved room may wait to be bound, or be kept for a lost member. 0 or unset
                    means 60. The gang does not fail at the timeout, and may wait for room for any time.
                expectedRuntimeSeconds:
                  type: integer
                  format: int32
                  minimum: 0
                  maximum: 315360000
                  description: >-
                    How long the gang will run at most. It may then backfill room that is reserved for a later start,
                    and is evicted if it overruns there. 0 or unset means the members' activeDeadlineSeconds or their
                    Job's, and otherwise unknown.
                hold:
                  type: boolean
                  description: While true, the gang starts and reserves nothing, and keeps its age. What runs goes on.
                interruptible:
                  type: boolean
                  description: >-
                    The gang checkpoints. It may then run in room that is reserved for another, and is evicted when
                    that room is needed.
                queue:
                  type: string
                  maxLength: 253
                  description: >-
                    The GangQueue to submit to. Unset means the annotation gangsched.io/queue, and otherwise default.
                    A gang that runs stays in the queue in which it started.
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
                queue: {type: string, description: The queue that the gang waits in or is charged to.}
                queuedSince:
                  type: string
                  format: date-time
                  description: When the gang first had its minimum of members. Among equal priorities, the oldest goes first.
                estimatedStartTime:
                  type: string
                  format: date-time
                  description: When it is expected to start. Absent unless that follows from declared run times.
                guessedStartTime:
                  type: string
                  format: date-time
                  description: A guess at its start, from past run times, where there is no estimatedStartTime. It is no promise.
                runs:
                  type: array
                  maxItems: 5
                  description: The last five runs that have ended, the oldest first.
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    properties:
                      start: {type: string, format: date-time, description: When its first pod was bound.}
                      end: {type: string, format: date-time, description: When its last pod ended.}
                      outcome: {type: string, description: "Succeeded, Failed, Evicted, Suspended or Deleted."}
                      evictedFor: {type: string, description: "The gang that took its room, as namespace/name."}
                      message: {type: string, description: Why the scheduler evicted it.}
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
