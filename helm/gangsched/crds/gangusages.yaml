apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gangusages.gangsched.io
spec:
  group: gangsched.io
  scope: Cluster
  names: {kind: GangUsage, listKind: GangUsageList, plural: gangusages, singular: gangusage}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: First day, type: string, jsonPath: .spec.firstDay}
        - {name: Through, type: string, jsonPath: .spec.through}
        - {name: Format, type: integer, jsonPath: .spec.format}
      schema:
        openAPIV3Schema:
          type: object
          description: The scheduler's own record of past use, which only it should write. Read it with `gangsched usage`.
          properties:
            spec:
              type: object
              description: The current days and decayed use, or an archive of 31 days.
              # A later format may add fields, which an older copy of this CRD must not drop.
              x-kubernetes-preserve-unknown-fields: true
              properties:
                format: {type: integer, format: int32, description: A scheduler leaves alone a format that it does not know.}
                firstDay: {type: string, description: "The first day that it holds, in UTC."}
                through: {type: string, format: date-time, description: All use until this time is counted.}
                days: {type: string, description: "Daily sums, packed."}
                averages: {type: string, description: "Decayed use, packed."}
                history: {type: string, description: "The runs from which run times are guessed, packed."}
