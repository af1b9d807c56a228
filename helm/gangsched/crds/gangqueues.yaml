apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gangqueues.gangsched.io
spec:
  group: gangsched.io
  scope: Cluster
  names: {kind: GangQueue, listKind: GangQueueList, plural: gangqueues, singular: gangqueue, shortNames: [gq]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Parent, type: string, jsonPath: .spec.parent}
        - {name: Used, type: string, jsonPath: .status.used}
        - {name: Borrowed, type: string, jsonPath: .status.borrowed}
        - {name: Running, type: integer, jsonPath: .status.running}
        - {name: Waiting, type: integer, jsonPath: .status.waiting}
        - {name: Reason, type: string, jsonPath: .status.reason}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Guaranteed, type: string, jsonPath: .spec.guaranteed, priority: 1}
        - {name: Limit, type: string, jsonPath: .spec.limit, priority: 1}
        - {name: Weight, type: number, jsonPath: .spec.weight, priority: 1}
        - {name: Stop, type: string, jsonPath: .spec.stopPolicy, priority: 1}
        - {name: Message, type: string, jsonPath: .status.message, priority: 1}
      schema:
        openAPIV3Schema:
          type: object
          description: >-
            A share of the cluster. Queues form a tree of at most 16 levels. The queue named default always exists,
            and a GangQueue of that name configures it.
          properties:
            spec:
              type: object
              description: Every field is optional. Amounts cover the queue and all queues below it.
              x-kubernetes-validations:
                # Amounts that stay as they are pass, so that the status of a stored queue can always be written.
                # Each amount is put in a list of one, or Kubernetes 1.30 would estimate the cost for a 3 MB string.
                # Comparing a vast exponent takes the API server too long, so the scheduler judges those.
                - optionalOldSelf: true
                  fieldPath: .limit
                  message: a limit may not be below the guarantee of the same resource
                  rule: >-
                    !has(self.guaranteed) || !has(self.limit)
                    || (oldSelf.hasValue() && has(oldSelf.value().guaranteed) && has(oldSelf.value().limit)
                    && oldSelf.value().guaranteed == self.guaranteed && oldSelf.value().limit == self.limit)
                    || self.guaranteed.all(name, !(name in self.limit)
                    || [self.guaranteed[name]].all(least, [self.limit[name]].all(most,
                    string(least).matches('[eE][+-]?[0-9]{3}') || string(most).matches('[eE][+-]?[0-9]{3}')
                    || !quantity(string(most)).isLessThan(quantity(string(least))))))
              properties:
                parent:
                  type: string
                  maxLength: 253
                  description: The queue above. Unset means that this one is at the top.
                guaranteed:
                  type: object
                  maxProperties: 64
                  description: >-
                    What the queue can always get. It is lent to others while idle, and reclaimed by evicting them.
                    The guarantees of a queue's children may not add up to more than its own. A key is a resource, or
                    RESOURCE:FLAVOR for that resource on the nodes of one flavor, such as one model of GPU.
                  additionalProperties: &quantity
                    x-kubernetes-int-or-string: true
                    minimum: 0
                    maxLength: 64
                    pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$'
                limit:
                  type: object
                  maxProperties: 64
                  description: What the queue never exceeds, at least its guarantee. A resource that is not named has no limit.
                  additionalProperties: *quantity
                limitPerUser:
                  type: object
                  maxProperties: 64
                  description: >-
                    What one user's gangs in one namespace never exceed in this queue. Gangs that name no user count as
                    one user. Unset means the parent's value, and empty means no limit.
                  additionalProperties: *quantity
                weight:
                  type: number
                  minimum: 0
                  exclusiveMinimum: true
                  maximum: 1000000
                  description: Its share, among its siblings, of what lies above the guarantees. Unset means 1.
                maxGracePeriodSeconds:
                  type: integer
                  format: int32
                  minimum: 0
                  description: >-
                    The most time that its pods get when they are evicted, and for which a disruption budget delays a
                    reclaim. Unset means the parent's value, or 600.
                reclaimAfterSeconds:
                  type: integer
                  format: int32
                  minimum: 0
                  description: >-
                    How long its gangs wait before they take their guarantee back from borrowers. Unset means the
                    parent's value, or 0.
                minRuntimeSeconds:
                  type: integer
                  format: int32
                  minimum: 0
                  description: >-
                    Its gangs are neither preempted nor reclaimed before they have run this long. Unset means the
                    parent's value, or 0.
                defaultRuntimeSeconds:
                  type: integer
                  format: int32
                  minimum: 0
                  maximum: 315360000
                  description: >-
                    The run time that is declared for its gangs that declare none, up to maxRuntimeSeconds. Unset means
                    the parent's value, and 0 means none.
                maxRuntimeSeconds:
                  type: integer
                  format: int32
                  minimum: 0
                  maximum: 315360000
                  description: >-
                    Its gangs may declare no more, and are evicted once they have run this long. They are then held,
                    unless they are interruptible. Unset means the parent's value, and 0 means no maximum.
                stopPolicy:
                  type: string
                  enum: [None, Hold, HoldAndDrain]
                  description: >-
                    With Hold, no gang starts in it or in a queue below it. HoldAndDrain also evicts those that run.
                    They all keep their age.
                scavenger:
                  type: boolean
                  description: >-
                    Its gangs are interruptible, never reserve, and yield to every other gang. Unset means the parent's
                    value, or false.
                namespaceSelector:
                  type: object
                  description: >-
                    The namespaces that may submit to this queue and to those below it. Unset means all that its parent
                    admits. Their gangs that name no queue come here, unless other queues select them too.
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels:
                      type: object
                      description: Labels that the namespace must have.
                      additionalProperties: {type: string}
                    matchExpressions:
                      type: array
                      maxItems: 64
                      description: Requirements that must all hold.
                      x-kubernetes-list-type: atomic
                      items:
                        type: object
                        required: [key, operator]
                        x-kubernetes-validations:
                          - rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)"
                            message: In and NotIn need values, and Exists and DoesNotExist take none
                        properties:
                          key: {type: string, description: The label's key.}
                          operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist], description: How it is compared.}
                          values: {type: array, items: {type: string}, description: For In and NotIn.}
            status:
              type: object
              description: What the scheduler has seen. Amounts and counts include the queues below.
              properties:
                used:
                  type: object
                  description: What its bound pods request.
                  additionalProperties: {type: string}
                borrowed:
                  type: object
                  description: >-
                    How much of that lies above its guarantee, for the resources that the guarantee names. Without a
                    guarantee, all of it.
                  additionalProperties: {type: string}
                running: {type: integer, format: int32, description: Gangs with a bound member.}
                waiting: {type: integer, format: int32, description: Gangs with waiting members and no bound one.}
                reason: {type: string, description: "Ready, or what is wrong, in one word."}
                message: {type: string, description: The same in one sentence.}
                conditions:
                  type: array
                  description: Ready is false while no gang of this queue can start.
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
