# What docs/reference/annotations.md says of each key. Generating fails if the code or the
# chart names a key that is not here, or if one here is no longer named.
sections:
- title: Pods
  tenants: true
  keys:
  - key: ebb.sh/reclaimed
    kind: label
    meaning: '`"true"` has the pod [converted](../adoption.md) to run on lent capacity. On a namespace it does so for [its pods](../adoption.md#a-whole-namespace), and `"false"` on a pod opts out.'
  - key: ebb.sh/lend
    kind: annotation
    meaning: 'Any value but `true` on an online pod [keeps reclaimed pods off its node](../protection.md#a-node-to-itself).'
  - key: spark-role
    kind: label
    meaning: '`driver` keeps a pod from being converted.'
  - key: ray.io/node-type
    kind: label
    meaning: '`head` keeps a pod from being converted.'
  - key: training.kubeflow.org/job-role
    kind: label
    meaning: '`launcher` keeps a pod from being converted.'
  - key: training.kubeflow.org/replica-type
    kind: label
    meaning: '`launcher` keeps a pod from being converted.'
  - key: jobset.sigs.k8s.io/replicatedjob-name
    kind: label
    meaning: '`launcher` keeps a pod from being converted.'
  - key: kubectl.kubernetes.io/default-container
    kind: annotation
    meaning: Names the container that must state its amounts for the pod to be converted. The others may be [helpers](../adoption.md#helper-containers).
  - key: controller.kubernetes.io/pod-deletion-cost
    kind: annotation
    meaning: Written by conversion, unless the pod has it, so that [Karpenter](../autoscalers.md) takes a node with only such pods for empty.
  - key: ebb.sh/amount
    kind: annotation
    meaning: Written by [conversion](../adoption.md#what-changes) with a number after it, as in `ebb.sh/amount-512`. It holds that number for a file of a downward API volume.
  - key: kubernetes.io/limit-ranger
    kind: annotation
    meaning: Written by the API server. A memory limit that it names as a default is not converted.
  - key: katalyst.kubewharf.io/qos_level
    kind: annotation
    meaning: 'The [QoS level](../placement.md): `reclaimed_cores`, `shared_cores` (default), `dedicated_cores` or `system_cores`. A pod with another value is not scheduled.'
  - key: katalyst.kubewharf.io/memory_enhancement
    kind: annotation
    meaning: A JSON object of strings. `numa_binding` and `numa_exclusive` ask for [NUMA alignment](../numa.md), and `rss_overuse_threshold` sets the multiple of its request at which the pod is [evicted](../eviction.md).
  - key: katalyst.kubewharf.io/cpu_enhancement
    kind: annotation
    meaning: A JSON object of strings. `suppression_tolerance_rate` lowers the starvation at which a reclaimed pod is [evicted](../eviction.md).
  - key: katalyst.kubewharf.io/network_enhancement
    kind: annotation
    meaning: It may be given an alias, as in Katalyst. ebb acts on none of its entries.
  - key: kubernetes.io/main-container-name
    kind: annotation
    meaning: The container that the `dynamic` [NUMA policy](../numa.md) takes for the main one.
  - key: scheduling.x-k8s.io/pod-group
    kind: label
    meaning: The pod's [gang](../gangs.md), a PodGroup in its namespace.
  - key: godel.bytedance.com/pod-group-name
    kind: annotation
    meaning: The same, for a pod without that label. It may also name a PodGroup of Gödel's.
  - key: scheduling.k8s.io/group-name
    kind: annotation
    meaning: The name of its PodGroup of Volcano's, for a pod that names [no other](../podgroups.md).
  - key: godel.bytedance.com/pod-launcher
    kind: annotation
    meaning: '`kubelet` (default) or `node-manager`. The pod needs a node that offers it, and a `node-manager` pod on such a node is never preempted. Another value fits no node.'
  - key: godel.bytedance.com/can-be-preempted
    kind: annotation
    meaning: '`"true"` or `"false"`, which any other value is read as. Only a critical pod [preempts](../preemption.md) one that says `"false"`.'
  - key: godel.bytedance.com/protection-duration-from-preemption
    kind: annotation
    meaning: Whole seconds after its start in which only a critical pod preempts it. Another value is ignored.
  - key: godel.bytedance.com/potential-victims
    kind: annotation
    meaning: '`[{"application":"x"}]`: of the pods that an `Application` controls, this pod may preempt only these. A malformed value is read as `[]`.'
  - key: godel.bytedance.com/nominated-node
    kind: annotation
    meaning: 'Written by the scheduler on a preemptor, and decides nothing: its node and victims, as JSON.'
  - key: spd.katalyst.kubewharf.io/name
    kind: annotation
    meaning: 'Written by the controller: the ServiceProfileDescriptor that says whether the pod is [baseline](../baselines.md).'
  - key: kubernetes.io/config.mirror
    kind: annotation
    meaning: Written by the kubelet on a static pod, which is neither converted nor evicted.

- title: Workloads and ServiceProfileDescriptors
  tenants: true
  keys:
  - key: vpa.katalyst.kubewharf.io/selector
    kind: annotation
    meaning: On a workload, the label selector for its [baseline](../baselines.md), in place of `spec.selector`.
  - key: spd.katalyst.kubewharf.io/baselineSentinel
    kind: annotation
    meaning: 'Written by the controller on a ServiceProfileDescriptor: the youngest baseline pod, as `{"timeStamp":...,"podName":...}`.'
  - key: spd.katalyst.kubewharf.io/extendedBaselineSentinel
    kind: annotation
    meaning: The same for each extended indicator, by name.

- title: PriorityClasses
  note: These cover the pods of the class that have none of their own.
  keys:
  - key: godel.bytedance.com/can-be-preempted
    kind: annotation
    meaning: As on a pod.
  - key: godel.bytedance.com/protection-duration-from-preemption
    kind: annotation
    meaning: As on a pod, but `maxProtectionSeconds` does not cap it.

- title: Nodes
  keys:
  - key: ebb.sh/lend
    kind: label
    meaning: Any value but `true` has the node [lend](../lending.md#where-to-lend) nothing. `true` also opts in a node that would not lend by default. No pod is evicted for it.
  - key: node-role.kubernetes.io/control-plane
    kind: label
    meaning: The node lends nothing, unless it is opted in.
  - key: node-role.kubernetes.io/master
    kind: label
    meaning: The older name of the control-plane label, with the same effect.
  - key: karpenter.sh/nodepool
    kind: label
    meaning: The node is Karpenter's and lends nothing, unless it is opted in.
  - key: ebb.sh/pod-launchers
    kind: annotation
    meaning: The launchers that the node offers, separated by commas. The default is `kubelet`.
  - key: katalyst.kubewharf.io/cpu_overcommit_ratio
    kind: annotation
    meaning: How many times its CPUs the node's allocatable is, for [overcommitment](../overcommitment.md). Absent or below 1, it is 1.
  - key: katalyst.kubewharf.io/memory_overcommit_ratio
    kind: annotation
    meaning: The same for memory.
  - key: katalyst.kubewharf.io/realtime_cpu_overcommit_ratio
    kind: annotation
    meaning: An upper limit on the ratio for CPU. Unreadable, it is 1.
  - key: katalyst.kubewharf.io/realtime_memory_overcommit_ratio
    kind: annotation
    meaning: The same for memory.
  - key: katalyst.kubewharf.io/original_allocatable_cpu
    kind: annotation
    meaning: The allocatable CPU before overcommitment. The default is the Node's.
  - key: scheduling.koordinator.sh/usage-thresholds
    kind: annotation
    meaning: 'The node''s own [load thresholds](../load-aware.md), as JSON.'

- title: CustomNodeResources
  keys:
  - key: ebb.sh/heartbeat
    kind: annotation
    meaning: 'Written by the agent: when it last vouched for the offer, in RFC 3339. An offer whose heartbeat is over 5 minutes off counts as 0.'
  - key: ebb.sh/terms
    kind: annotation
    meaning: 'Written by the agent: [how it came to the offer](../lending.md), as JSON.'
  - key: ebb.sh/drain-until
    kind: annotation
    meaning: 'Written by [a drain](../install.md#uninstalling): the time until which the agent offers nothing, in RFC 3339.'
  - key: ebb.sh/load
    kind: annotation
    meaning: 'Written by the agent with each heartbeat: [what the system and each pod use](../load-aware.md), as JSON.'
  - key: ebb.sh/pins
    kind: annotation
    meaning: 'Written by the agent: those of `cpu` and `memory` that the kubelet [pins](../numa.md#dedicated_cores-on-a-vanilla-node), separated by commas.'
  - key: ebb.sh/warnings
    kind: annotation
    meaning: 'Written by the agent: [what it does without](../agent.md#warnings), separated by commas. `NoLimits` means that it writes no limits for reclaimed pods.'
  - key: katalyst.kubewharf.io/overcommit_cpu_manager
    kind: annotation
    meaning: '`static` if the kubelet pins CPUs.'
  - key: katalyst.kubewharf.io/overcommit_memory_manager
    kind: annotation
    meaning: '`Static` if the kubelet pins memory.'

- title: ElasticQuotas
  keys:
  - key: ebb.sh/last-valid-min
    kind: annotation
    meaning: 'Written by the controller: the `min` that still counts for other namespaces if the quota [becomes invalid](../sharing.md#why-a-pod-waits), as JSON. CPU is in millicores.'

- title: Resource names
  keys:
  - key: resource.katalyst.kubewharf.io/reclaimed_millicpu
    kind: resource
    meaning: Lent CPU, in millicores.
  - key: resource.katalyst.kubewharf.io/reclaimed_memory
    kind: resource
    meaning: Lent memory, in bytes.
  - key: katalyst.kubewharf.io/reclaimed_millicpu
    kind: resource
    meaning: The older name of lent CPU.
  - key: katalyst.kubewharf.io/reclaimed_memory
    kind: resource
    meaning: The older name of lent memory.

others:
- pv\.kubernetes\.io/bind-completed # read as upstream reads it
- '.*/v[0-9]+((alpha|beta)[0-9]+)?' # API versions
- k8s\.io/kubernetes # a module
- ebb\.sh/(numa|overcommit) # parts of a pod's signature
- katalyst\.kubewharf\.io/reclaimed_ # how the resource names start
- (app\.kubernetes\.io|(meta\.)?helm\.sh)/.* # on the chart's own objects
- argocd\.argoproj\.io/.* # the same
- authentication\.kubernetes\.io/node-name # in the agent's token
- kubernetes\.io/(hostname|os)
- kubernetes\.io/metadata\.name # on every namespace
- kubernetes\.io/config\.source # on a sandbox, from the kubelet
- (topology|failure-domain\.beta)\.kubernetes\.io/(zone|region) # for upstream's default spreading and volumes
- volume\.kubernetes\.io/selected-node|storage\.alpha\.kubernetes\.io/migrated-plugins # read as upstream reads them
- cloud\.google\.com/gke-nodepool|eks\.amazonaws\.com/nodegroup|kubernetes\.azure\.com/agentpool # node pools, for kubectl ebb estimate
- kops\.k8s\.io/instancegroup|node\.kubernetes\.io/instance-type # the same
- kubectl\.kubernetes\.io/last-applied-configuration # only ever dropped
- jobset\.sigs\.k8s\.io/jobset-name # how kubectl ebb explain finds a JobSet's pods
- ebb\.sh/assumed # within kubectl ebb's snapshots
- kubernetes\.io/serviceaccount # part of a path
- batch\.kubernetes\.io/.* # on the pods that kubectl ebb simulate makes of a Job
- node\.kubernetes\.io/(unschedulable|(disk|memory|pid)-pressure) # taints
- component # on the static pod that kubeadm writes
