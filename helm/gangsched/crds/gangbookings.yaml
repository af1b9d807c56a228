apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gangbookings.gangsched.io
spec:
  group: gangsched.io
  scope: Cluster
  names: {kind: GangBooking, listKind: GangBookingList, plural: gangbookings, singular: gangbooking, shortNames: [gb]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        # The type date would show how long ago that was, which kubectl cannot do for the future.
        - {name: Start, type: string, jsonPath: .spec.start}
        - {name: End, type: string, jsonPath: .spec.end}
        - {name: Queues, type: string, jsonPath: .spec.queues}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Nodes, type: integer, jsonPath: .status.nodes}
        - {name: Gangs, type: integer, jsonPath: .status.gangsInTheWay, description: Gangs in the way.}
        - {name: Other-Pods, type: integer, jsonPath: .status.otherPodsInTheWay, description: Other pods in the way.}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: .status.message, priority: 1}
      schema:
        openAPIV3Schema:
          type: object
          description: >-
            Keeps nodes for some queues, or empty for maintenance, from a start to an end. Until the start, other gangs
            may use them if they are interruptible or will end in time. What is left is evicted in time for the start.
          required: [spec]
          properties:
            spec:
              type: object
              description: Every field may be edited at any time.
              required: [nodeSelector, start, end]
              x-kubernetes-validations:
                - rule: self.start < self.end
                  fieldPath: .end
                  message: the end must be after the start
              properties:
                start:
                  type: string
                  format: date-time
                  pattern: &instant '^(19[7-9][0-9]|[2-8][0-9]{3})-[0-9]{2}-[0-9]{2}T[0-9:]{8}(\.[0-9]{1,9})?(Z|[+-][0-9]{2}:[0-9]{2})$'
                  description: When the nodes must be clear, such as 2027-01-12T09:00:00Z.
                end:
                  type: string
                  format: date-time
                  pattern: *instant
                  description: When the nodes are open to all again. Nothing is evicted then.
                queues:
                  type: array
                  maxItems: 64
                  description: >-
                    The GangQueues whose gangs may run there, with all queues below them. None means maintenance: the
                    nodes are empty.
                  x-kubernetes-list-type: set
                  items: {type: string, minLength: 1, maxLength: 253}
                nodeSelector:
                  type: object
                  description: "The nodes, by their labels at each moment. To book all nodes, write matchLabels: {}."
                  x-kubernetes-map-type: atomic
                  x-kubernetes-validations:
                    # A pod's nodeSelector is a plain map. Pruned of its unknown keys, that would select every node.
                    - rule: has(self.matchLabels) || has(self.matchExpressions)
                      message: "it needs matchLabels or matchExpressions; to book all nodes, write matchLabels: {}"
                  properties:
                    matchLabels:
                      type: object
                      maxProperties: 64
                      description: Labels that the node must have.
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
              description: What the scheduler has seen.
              properties:
                phase: {type: string, description: "Upcoming, Active, Ended or Invalid."}
                nodes: {type: integer, format: int32, description: How many nodes it selects.}
                nodeNames:
                  type: array
                  description: The first 50 of them.
                  items: {type: string}
                gangsInTheWay:
                  type: integer
                  format: int32
                  description: >-
                    Other queues' gangs on its nodes, but for those whose declared end comes in time. They will be
                    evicted unless they end first.
                gangs:
                  type: array
                  description: The first 50 of them, as namespace/name.
                  items: {type: string}
                otherPodsInTheWay:
                  type: integer
                  format: int32
                  description: >-
                    Other schedulers' pods on its nodes, which gangsched never evicts. Those of DaemonSets and static
                    pods are not counted.
                otherPods:
                  type: array
                  description: The first 50 of them, as namespace/name.
                  items: {type: string}
                message: {type: string, description: All of that in one sentence.}
                conditions:
                  type: array
                  description: Ready is true while the booking is active, has nodes, and nothing is in its way.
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
