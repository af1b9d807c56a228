apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gangschedulers.gangsched.io
spec:
  group: gangsched.io
  scope: Cluster
  names: {kind: GangScheduler, listKind: GangSchedulerList, plural: gangschedulers, singular: gangscheduler}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Placement, type: string, jsonPath: .spec.placement}
        - {name: Reserve after, type: number, jsonPath: .spec.reserveAfterSeconds}
        - {name: Preemption, type: string, jsonPath: .spec.preemption}
        - {name: Lease namespace, type: string, jsonPath: .status.lease.namespace}
        - {name: Lease, type: string, jsonPath: .status.lease.name}
      schema:
        openAPIV3Schema:
          type: object
          description: What a scheduler publishes about itself. Only it should write this, and an edit changes none of its settings.
          properties:
            spec:
              type: object
              description: The flags with which it runs.
              # A later release may add fields, which an older copy of this CRD must not drop.
              x-kubernetes-preserve-unknown-fields: true
              properties:
                format: {type: integer, format: int32, description: A reader does without a format that it does not know.}
                schedulerNames: {type: array, items: {type: string}, description: The names to which it answers. The object has the first.}
                placement: {type: string, description: Its --placement.}
                reserveAfterSeconds: {type: number, description: Its --reserve-after.}
                usageHalfLifeSeconds: {type: number, description: Its --usage-half-life.}
                flavorLabel: {type: string, description: Its --flavor-label.}
                preemption: {type: string, description: Its --preemption.}
                provisioningClass: {type: string, description: Its --provisioning-class.}
            status:
              type: object
              description: What it holds, and where to see whether it is alive.
              x-kubernetes-preserve-unknown-fields: true
              properties:
                lease:
                  type: object
                  description: The Lease that it renews for as long as it runs.
                  properties:
                    namespace: {type: string, description: The Lease's namespace.}
                    name: {type: string, description: The Lease's name.}
                reservations:
                  type: array
                  description: The nodes, amounts and deadline of each. A digest stands for the gang, whose name not every reader may know.
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                evictionPauses:
                  type: array
                  description: The gangs that have evicted in vain, and until when they evict nobody.
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                overran: {type: array, items: {type: string}, description: "The gangs that were evicted for overrunning, and may no longer backfill."}
                overdueClaims: {type: array, items: {type: string}, description: The UIDs of the volume claims that were not bound in time.}
                omitted: {type: integer, format: int32, description: How many entries did not fit in this object.}
