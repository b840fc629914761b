# The fields that ebb reads and writes are typed. All others are kept as they
# come, so Katalyst's agent works with this CRD, and ebb works with Katalyst's.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: customnoderesources.node.katalyst.kubewharf.io
spec:
  group: node.katalyst.kubewharf.io
  scope: Cluster
  names:
    kind: CustomNodeResource
    listKind: CustomNodeResourceList
    plural: customnoderesources
    singular: customnoderesource
    shortNames: [kcnr]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Lent-Millicpu
      type: string
      jsonPath: .status.resources.allocatable.resource\.katalyst\.kubewharf\.io/reclaimed_millicpu
    - name: Lent-Memory
      type: string
      jsonPath: .status.resources.allocatable.resource\.katalyst\.kubewharf\.io/reclaimed_memory
    - name: Topology
      type: string
      jsonPath: .status.topologyPolicy
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: What the Node of the same name lends to reclaimed pods, and how its NUMA zones are laid out.
        type: object
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              taints:
                description: Taints that keep pods of one QoS level, or of all, off the node.
                type: array
                items:
                  type: object
                  required: [key, effect]
                  properties:
                    key: {type: string}
                    value: {type: string}
                    effect:
                      description: NoSchedule and NoExecute stop new pods. PreferNoSchedule does nothing.
                      type: string
                    qosLevel:
                      description: The level that the taint applies to. Empty means all.
                      type: string
                    timeAdded: {type: string, format: date-time}
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              resources:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  allocatable:
                    description: What the node lends in all, including what reclaimed pods already hold.
                    type: object
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                  capacity:
                    description: For information. The scheduler does not read it.
                    type: object
                    additionalProperties:
                      x-kubernetes-int-or-string: true
              topologyPolicy:
                description: The topology manager's policy and scope, such as SingleNUMANodeContainerLevel.
                type: string
              topologyZone:
                description: Sockets, each with its NUMA zones as children.
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
