# As the first release wrote it. Every later one must read it, so never write it again.
apiVersion: v1
kind: List
items:
- apiVersion: v1
  data:
    missingCRDs: ""
    taken: "2026-12-26T09:18:42Z"
  kind: ConfigMap
  metadata:
    name: ebb-snapshot
- apiVersion: v1
  data:
    config.yaml: |
      apiVersion: kubescheduler.config.k8s.io/v1
      kind: KubeSchedulerConfiguration
      leaderElection:
        leaderElect: true
        resourceName: ebb-scheduler
        resourceNamespace: ebb-system
      profiles:
      - pluginConfig:
        - args:
            scoringStrategy:
              type: LeastAllocated
          name: QoSAwareNodeResourcesFit
        - args:
            allowUnreportedNodes: true
            resourcePluginPolicy: native
            scoringStrategy:
              type: LeastAllocated
          name: NodeResourceTopology
        plugins:
          multiPoint:
            disabled:
            - name: DefaultPreemption
            - name: PrioritySort
            enabled:
            - name: QoSAwareNodeResourcesFit
            - name: QoSAwareNodeResourcesBalancedAllocation
            - name: QoSAwarePreemption
            - name: Coscheduling
            - name: PodLauncher
            - name: NodeResourceTopology
          score:
            disabled:
            - name: NodeResourcesFit
            - name: NodeResourcesBalancedAllocation
        schedulerName: ebb-scheduler
    qos-flags.yaml: |
      []
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-26T09:18:23Z"
    labels:
      app.kubernetes.io/component: scheduler
      app.kubernetes.io/instance: ebb
      app.kubernetes.io/managed-by: Helm
      app.kubernetes.io/name: ebb
      app.kubernetes.io/version: dev
    name: ebb-scheduler
    namespace: ebb-system
    resourceVersion: "223"
    uid: 47916d70-e93e-4499-8421-53689d070062
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-26T09:18:19Z"
    labels:
      kubernetes.io/metadata.name: default
    name: default
    resourceVersion: "23"
    uid: a8c5c9b7-70a4-46ff-9076-607981c00761
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-26T09:18:23Z"
    labels:
      kubernetes.io/metadata.name: ebb-system
      name: ebb-system
    name: ebb-system
    resourceVersion: "214"
    uid: 03563fa0-05e7-4363-b9b0-1df8fa1e0d7c
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-26T09:18:19Z"
    labels:
      kubernetes.io/metadata.name: kube-node-lease
    name: kube-node-lease
    resourceVersion: "28"
    uid: 52600db2-af1d-4bed-a52d-d9ee295ff916
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-26T09:18:19Z"
    labels:
      kubernetes.io/metadata.name: kube-public
    name: kube-public
    resourceVersion: "12"
    uid: b1f80402-822d-4b56-b8b7-1b5879173345
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-26T09:18:19Z"
    labels:
      kubernetes.io/metadata.name: kube-system
    name: kube-system
    resourceVersion: "8"
    uid: 90203093-0b9b-408d-9830-52c7a2d114f5
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: "2026-12-26T09:18:41Z"
    labels:
      kubernetes.io/hostname: a
    name: a
    resourceVersion: "267"
    uid: c7d48bed-0d0c-4219-abf0-1f095d7c9b2d
  spec: {}
  status:
    allocatable:
      cpu: "16"
      memory: 64Gi
      pods: "110"
    capacity:
      cpu: "16"
      memory: 64Gi
      pods: "110"
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: ""
      bootID: ""
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: ""
      machineID: ""
      operatingSystem: ""
      osImage: ""
      systemUUID: ""
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: "2026-12-26T09:18:41Z"
    labels:
      kubernetes.io/hostname: b
    name: b
    resourceVersion: "270"
    uid: 5813d0c8-1685-4455-8a31-54198db7f234
  spec: {}
  status:
    allocatable:
      cpu: "16"
      memory: 64Gi
      pods: "110"
    capacity:
      cpu: "16"
      memory: 64Gi
      pods: "110"
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: ""
      bootID: ""
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: ""
      machineID: ""
      operatingSystem: ""
      osImage: ""
      systemUUID: ""
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: "2026-12-26T09:18:41Z"
    labels:
      kubernetes.io/hostname: c
    name: c
    resourceVersion: "273"
    uid: cd03c124-2324-4f3b-9f50-5dcc1d0c8b39
  spec: {}
  status:
    allocatable:
      cpu: "16"
      memory: 64Gi
      pods: "110"
    capacity:
      cpu: "16"
      memory: 64Gi
      pods: "110"
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: ""
      bootID: ""
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: ""
      machineID: ""
      operatingSystem: ""
      osImage: ""
      systemUUID: ""
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: "2026-12-26T09:18:41Z"
    labels:
      kubernetes.io/hostname: d
    name: d
    resourceVersion: "276"
    uid: 95bbc79d-2afd-461c-9693-e7b273c2ad76
  spec: {}
  status:
    allocatable:
      cpu: "16"
      memory: 64Gi
      pods: "110"
    capacity:
      cpu: "16"
      memory: 64Gi
      pods: "110"
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: ""
      bootID: ""
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: ""
      machineID: ""
      operatingSystem: ""
      osImage: ""
      systemUUID: ""
- apiVersion: node.katalyst.kubewharf.io/v1alpha1
  kind: CustomNodeResource
  metadata:
    annotations:
      ebb.sh/heartbeat: "2026-12-26T09:18:01Z"
      ebb.sh/terms: '{"cpu":{"budget":9600,"online":3000,"system":500,"target":6100},"memory":{"budget":44667659878,"online":21045339750,"system":2147483648,"target":21474836480},"window":"5m0s"}'
    creationTimestamp: "2026-12-26T09:18:41Z"
    generation: 1
    name: a
    resourceVersion: "269"
    uid: 8c5bc0b5-e3be-4c2f-8ca0-b8067ec12c49
  spec: {}
  status:
    resources:
      allocatable:
        resource.katalyst.kubewharf.io/reclaimed_memory: 20Gi
        resource.katalyst.kubewharf.io/reclaimed_millicpu: "6100"
    topologyPolicy: None
- apiVersion: node.katalyst.kubewharf.io/v1alpha1
  kind: CustomNodeResource
  metadata:
    annotations:
      ebb.sh/heartbeat: "2026-12-26T09:18:31Z"
      ebb.sh/terms: '{"cpu":{"budget":9600,"online":7600,"system":500,"target":1500},"memory":{"budget":44667659878,"online":33930241638,"system":2147483648,"target":8589934592},"window":"5m0s"}'
    creationTimestamp: "2026-12-26T09:18:41Z"
    generation: 1
    name: b
    resourceVersion: "272"
    uid: ad63d62e-9ec6-45a6-b2c6-12ff60ea253a
  spec: {}
  status:
    resources:
      allocatable:
        resource.katalyst.kubewharf.io/reclaimed_memory: 8Gi
        resource.katalyst.kubewharf.io/reclaimed_millicpu: "1500"
    topologyPolicy: None
- apiVersion: node.katalyst.kubewharf.io/v1alpha1
  kind: CustomNodeResource
  metadata:
    annotations:
      ebb.sh/heartbeat: "2026-12-26T08:18:41Z"
      ebb.sh/terms: ""
    creationTimestamp: "2026-12-26T09:18:41Z"
    generation: 1
    name: c
    resourceVersion: "275"
    uid: b0c46278-f3a4-4481-9703-8e1f26d4f1b9
  spec: {}
  status:
    resources:
      allocatable:
        resource.katalyst.kubewharf.io/reclaimed_memory: 9Gi
        resource.katalyst.kubewharf.io/reclaimed_millicpu: 9k
    topologyPolicy: None
- apiVersion: scheduling.k8s.io/v1
  description: Batch pods on capacity that ebb lends. Any ordinary pod may preempt them.
  kind: PriorityClass
  metadata:
    creationTimestamp: "2026-12-26T09:18:23Z"
    generation: 1
    labels:
      app.kubernetes.io/instance: ebb
      app.kubernetes.io/managed-by: Helm
      app.kubernetes.io/name: ebb
      app.kubernetes.io/version: dev
    name: ebb-reclaimed
    resourceVersion: "216"
    uid: 10a56777-638b-4317-992b-b7a3187636d7
  preemptionPolicy: PreemptLowerPriority
  value: -100
- apiVersion: scheduling.k8s.io/v1
  kind: PriorityClass
  metadata:
    creationTimestamp: "2026-12-26T09:18:41Z"
    generation: 1
    name: high
    resourceVersion: "266"
    uid: a020fcf0-f769-4135-8823-2cf99beff0ae
  preemptionPolicy: PreemptLowerPriority
  value: 100
- apiVersion: scheduling.k8s.io/v1
  kind: PriorityClass
  metadata:
    creationTimestamp: "2026-12-26T09:18:41Z"
    generation: 1
    name: priority-1
    resourceVersion: "277"
    uid: 51461545-546d-4975-8b2b-1bd03f1da5ab
  preemptionPolicy: PreemptLowerPriority
  value: 1
- apiVersion: scheduling.k8s.io/v1
  kind: PriorityClass
  metadata:
    creationTimestamp: "2026-12-26T09:18:41Z"
    generation: 1
    name: priority-100
    resourceVersion: "290"
    uid: 782b601f-4b43-4d4b-865a-3ba9c808dc24
  preemptionPolicy: PreemptLowerPriority
  value: 100
- apiVersion: scheduling.k8s.io/v1
  description: Used for system critical pods that must run in the cluster, but can be
    moved to another node if necessary.
  kind: PriorityClass
  metadata:
    creationTimestamp: "2026-12-26T09:18:19Z"
    generation: 1
    name: system-cluster-critical
    resourceVersion: "65"
    uid: 41c440f8-406e-4512-afb2-06bffa562be4
  preemptionPolicy: PreemptLowerPriority
  value: 2000000000
- apiVersion: scheduling.k8s.io/v1
  description: Used for system critical pods that must not be moved from their current
    node.
  kind: PriorityClass
  metadata:
    creationTimestamp: "2026-12-26T09:18:19Z"
    generation: 1
    name: system-node-critical
    resourceVersion: "64"
    uid: 451536a0-d1de-437b-a371-a0a45b29d54e
  preemptionPolicy: PreemptLowerPriority
  value: 2000001000
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-26T09:18:41Z"
    generation: 1
    labels:
      app: db
    name: db-0
    namespace: default
    resourceVersion: "283"
    uid: c87c319f-81da-41dd-abf5-b598caf1596a
  spec:
    containers:
    - image: app
      name: c0
      resources:
        limits:
          cpu: "12"
          memory: 48Gi
        requests:
          cpu: "12"
          memory: 48Gi
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: c
    preemptionPolicy: PreemptLowerPriority
    priority: 1
    priorityClassName: priority-1
    restartPolicy: Always
    schedulerName: ebb-scheduler
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: null
      status: "True"
      type: Ready
    phase: Running
    qosClass: Guaranteed
    startTime: "2026-12-26T08:18:41Z"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      katalyst.kubewharf.io/qos_level: reclaimed_cores
    creationTimestamp: "2026-12-26T09:18:41Z"
    generation: 1
    labels:
      app: etl
    name: etl-0
    namespace: default
    resourceVersion: "285"
    uid: b38d4397-dcd3-4254-bb44-6e963926e5b3
  spec:
    containers:
    - image: app
      name: c0
      resources:
        limits:
          resource.katalyst.kubewharf.io/reclaimed_memory: 5Gi
          resource.katalyst.kubewharf.io/reclaimed_millicpu: 6k
        requests:
          resource.katalyst.kubewharf.io/reclaimed_memory: 5Gi
          resource.katalyst.kubewharf.io/reclaimed_millicpu: 6k
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: a
    preemptionPolicy: PreemptLowerPriority
    priority: 1
    priorityClassName: priority-1
    restartPolicy: Always
    schedulerName: ebb-scheduler
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: null
      status: "True"
      type: Ready
    phase: Running
    qosClass: BestEffort
    startTime: "2026-12-26T08:18:41Z"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      katalyst.kubewharf.io/qos_level: reclaimed_cores
    creationTimestamp: "2026-12-26T09:18:41Z"
    generation: 1
    name: train
    namespace: default
    resourceVersion: "291"
    uid: e96cf20b-c6c4-4e22-979c-4b7093341c2d
  spec:
    containers:
    - image: app
      name: c0
      resources:
        limits:
          resource.katalyst.kubewharf.io/reclaimed_memory: 1Gi
          resource.katalyst.kubewharf.io/reclaimed_millicpu: 2k
        requests:
          resource.katalyst.kubewharf.io/reclaimed_memory: 1Gi
          resource.katalyst.kubewharf.io/reclaimed_millicpu: 2k
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    preemptionPolicy: PreemptLowerPriority
    priority: 100
    priorityClassName: priority-100
    restartPolicy: Always
    schedulerName: ebb-scheduler
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    phase: Pending
    qosClass: BestEffort
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-26T09:18:41Z"
    generation: 1
    name: web-0
    namespace: default
    resourceVersion: "279"
    uid: 31384f35-4f7d-4610-884a-ec1ab9f36243
  spec:
    containers:
    - image: app
      name: c0
      resources:
        limits:
          cpu: "12"
          memory: 32Gi
        requests:
          cpu: "12"
          memory: 32Gi
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: a
    preemptionPolicy: PreemptLowerPriority
    priority: 1
    priorityClassName: priority-1
    restartPolicy: Always
    schedulerName: ebb-scheduler
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: null
      status: "True"
      type: Ready
    phase: Running
    qosClass: Guaranteed
    startTime: "2026-12-26T08:18:41Z"
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-26T09:18:41Z"
    generation: 1
    name: web-1
    namespace: default
    resourceVersion: "281"
    uid: bfa0bf3e-daf6-40d6-96e5-54639344cf60
  spec:
    containers:
    - image: app
      name: c0
      resources:
        limits:
          cpu: "12"
          memory: 32Gi
        requests:
          cpu: "12"
          memory: 32Gi
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: b
    preemptionPolicy: PreemptLowerPriority
    priority: 1
    priorityClassName: priority-1
    restartPolicy: Always
    schedulerName: ebb-scheduler
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: null
      status: "True"
      type: Ready
    phase: Running
    qosClass: Guaranteed
    startTime: "2026-12-26T08:18:41Z"
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata:
    creationTimestamp: "2026-12-26T09:18:41Z"
    generation: 1
    name: db
    namespace: default
    resourceVersion: "289"
    uid: 267d6a2c-0b88-478b-92e1-1e60e42f3b82
  spec:
    minAvailable: 1
    selector:
      matchLabels:
        app: db
  status:
    currentHealthy: 1
    desiredHealthy: 1
    disruptionsAllowed: 0
    expectedPods: 0
    observedGeneration: 1
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata:
    creationTimestamp: "2026-12-26T09:18:41Z"
    generation: 1
    name: etl
    namespace: default
    resourceVersion: "287"
    uid: 3ed0af7f-e99e-4bb3-9ed2-8338b8f1757c
  spec:
    minAvailable: 1
    selector:
      matchLabels:
        app: etl
  status:
    currentHealthy: 1
    desiredHealthy: 1
    disruptionsAllowed: 0
    expectedPods: 0
    observedGeneration: 1
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata:
    creationTimestamp: "2026-12-26T09:18:23Z"
    generation: 1
    labels:
      app.kubernetes.io/component: controller
      app.kubernetes.io/instance: ebb
      app.kubernetes.io/managed-by: Helm
      app.kubernetes.io/name: ebb
      app.kubernetes.io/version: dev
    name: ebb-controller
    namespace: ebb-system
    resourceVersion: "218"
    uid: bc675661-a04d-4867-8478-995f498c1575
  spec:
    maxUnavailable: 1
    selector:
      matchLabels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/instance: ebb
        app.kubernetes.io/name: ebb
  status:
    currentHealthy: 0
    desiredHealthy: 0
    disruptionsAllowed: 0
    expectedPods: 0
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata:
    creationTimestamp: "2026-12-26T09:18:23Z"
    generation: 1
    labels:
      app.kubernetes.io/component: scheduler
      app.kubernetes.io/instance: ebb
      app.kubernetes.io/managed-by: Helm
      app.kubernetes.io/name: ebb
      app.kubernetes.io/version: dev
    name: ebb-scheduler
    namespace: ebb-system
    resourceVersion: "219"
    uid: a4200c81-0d15-412a-937a-c6d75c4365aa
  spec:
    maxUnavailable: 1
    selector:
      matchLabels:
        app.kubernetes.io/component: scheduler
        app.kubernetes.io/instance: ebb
        app.kubernetes.io/name: ebb
  status:
    currentHealthy: 0
    desiredHealthy: 0
    disruptionsAllowed: 0
    expectedPods: 0
- apiVersion: v1
  kind: Service
  metadata:
    creationTimestamp: "2026-12-26T09:18:21Z"
    labels:
      component: apiserver
      provider: kubernetes
    name: kubernetes
    namespace: default
    resourceVersion: "210"
    uid: 6462b00a-6bc4-4fff-b622-0fead2341670
  spec: {}
  status:
    loadBalancer: {}
