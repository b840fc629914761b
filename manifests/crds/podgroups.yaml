# The PodGroup of sigs.k8s.io/scheduler-plugins. ebb works with that project's CRD too.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.scheduling.x-k8s.io
spec:
  group: scheduling.x-k8s.io
  scope: Namespaced
  names:
    kind: PodGroup
    listKind: PodGroupList
    plural: podgroups
    singular: podgroup
    shortNames: [pg, pgs]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Phase, type: string, jsonPath: .status.phase}
    - {name: MinMember, type: integer, jsonPath: .spec.minMember}
    - {name: Running, type: integer, jsonPath: .status.running}
    - {name: Succeeded, type: integer, jsonPath: .status.succeeded}
    - {name: Failed, type: integer, jsonPath: .status.failed}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: Pods that start together or not at all. A pod joins with the label scheduling.x-k8s.io/pod-group.
        type: object
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            type: object
            default: {}
            properties:
              minMember:
                description: How many members must have a node before any is bound.
                type: integer
                format: int32
                minimum: 1
                default: 1
              minResources:
                description: What the whole cluster must be able to give before any member is tried.
                type: object
                additionalProperties:
                  x-kubernetes-int-or-string: true
                  pattern: '^[-+]?[0-9.]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,3})?$'
              scheduleTimeoutSeconds:
                description: How long members hold their nodes for the rest in one attempt, at most 900. Unless positive, the scheduler's permitWaitingTimeSeconds.
                type: integer
                format: int32
          status:
            description: Written by ebb-controller.
            type: object
            properties:
              phase:
                description: Pending, Scheduling, Running, Finished or Failed.
                type: string
              running: {type: integer, format: int32}
              succeeded: {type: integer, format: int32}
              failed: {type: integer, format: int32}
              scheduleStartTime:
                description: When the group first had enough members.
                type: string
                format: date-time
              occupiedBy:
                description: The owners of a member at that time, as namespace/name.
                type: string
