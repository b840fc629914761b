# The fields that ebb reads are typed. All others are kept as they come, so
# objects written for Katalyst work with this CRD, and ebb works with Katalyst's.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: serviceprofiledescriptors.workload.katalyst.kubewharf.io
spec:
  group: workload.katalyst.kubewharf.io
  scope: Namespaced
  names:
    kind: ServiceProfileDescriptor
    listKind: ServiceProfileDescriptorList
    plural: serviceprofiledescriptors
    singular: serviceprofiledescriptor
    shortNames: [spd]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Kind, type: string, jsonPath: .spec.targetRef.kind}
    - {name: Target, type: string, jsonPath: .spec.targetRef.name}
    - {name: Baseline-Percent, type: integer, jsonPath: .spec.baselinePercent}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: Sets a workload's oldest pods aside as a control group, whose idle capacity is not lent.
        type: object
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            required: [targetRef]
            properties:
              targetRef:
                description: The workload, in the same namespace.
                type: object
                required: [kind, name]
                properties:
                  apiVersion: {type: string}
                  kind: {type: string}
                  name: {type: string}
              baselinePercent:
                description: The share of the workload's pods that are baseline. Unset means none.
                type: integer
                format: int32
                minimum: 0
                maximum: 100
              extendedIndicator:
                description: Further baselines, each with a share of its own, for other programs to read.
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  required: [name]
                  properties:
                    name: {type: string}
                    baselinePercent: {type: integer, format: int32, minimum: 0, maximum: 100}
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
