# For clusters without scheduler-plugins, so that operators which write its PodGroups can start.
# Install it with `kubectl create`, which leaves a definition that is already there alone.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.scheduling.x-k8s.io
spec:
  group: scheduling.x-k8s.io
  scope: Namespaced
  names: {kind: PodGroup, listKind: PodGroupList, plural: podgroups, singular: podgroup, shortNames: [pg, pgs]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Running, type: integer, jsonPath: .status.running}
        - {name: Minimum, type: integer, jsonPath: .spec.minMember}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: A gang, in the form that workload operators write for coscheduling. Its events say why it waits.
          properties:
            spec:
              type: object
              description: What the gang needs.
              properties:
                minMember:
                  type: integer
                  format: int32
                  minimum: 1
                  description: How many members must start together.
                minResources:
                  type: object
                  description: Room needed to start, counting members that do not exist yet.
                  additionalProperties: {x-kubernetes-int-or-string: true}
                scheduleTimeoutSeconds:
                  type: integer
                  format: int32
                  description: How long reserved room may wait to be bound. 0 or unset means 60.
            status:
              type: object
              description: What the scheduler has seen.
              properties:
                phase: {type: string, description: "Pending, Scheduling, Running, Finished or Failed."}
                occupiedBy: {type: string, description: Not used by gangsched.}
                running: {type: integer, format: int32, description: Members that run.}
                succeeded: {type: integer, format: int32, description: Members that succeeded.}
                failed: {type: integer, format: int32, description: Members that failed.}
                scheduleStartTime: {type: string, format: date-time, description: When it first had its minimum of members.}
