# Written by `make generate`. Do not edit.
# The chart's defaults, without the CRDs: kubectl create -f manifests/crds
apiVersion: v1
kind: Namespace
metadata:
  name: ebb-system
  labels:
    pod-security.kubernetes.io/enforce: privileged # The agent mounts host paths.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: "ebb-reclaimed"
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
value: -100
description: Batch pods on capacity that ebb lends. Any ordinary pod may preempt them.
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: ebb-critical-pods
  namespace: "ebb-system"
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
spec:
  hard: {pods: 1G} # It is there to admit, not to limit.
  scopeSelector:
    matchExpressions:
    - scopeName: PriorityClass
      operator: In
      values: [system-cluster-critical, system-node-critical]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ebb-controller
  namespace: "ebb-system"
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: controller
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: ebb
      app.kubernetes.io/instance: "ebb"
      app.kubernetes.io/component: controller
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ebb-scheduler
  namespace: "ebb-system"
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: scheduler
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: ebb
      app.kubernetes.io/instance: "ebb"
      app.kubernetes.io/component: scheduler
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ebb-agent
  namespace: "ebb-system"
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: agent
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ebb-controller
  namespace: "ebb-system"
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: controller
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ebb-scheduler
  namespace: "ebb-system"
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: scheduler
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ebb-scheduler
  namespace: "ebb-system"
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: scheduler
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
          extraPodGroups:
          - Native
          - Godel
          - Volcano
          partialGangTimeoutSeconds: 600
          reserveAfterSeconds: 300
        name: Coscheduling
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
        preScore:
          disabled:
          - name: NodeResourcesFit
          - name: NodeResourcesBalancedAllocation
        score:
          disabled:
          - name: NodeResourcesFit
          - name: NodeResourcesBalancedAllocation
      schedulerName: ebb-scheduler
  # For kubectl ebb, which must read QoS levels as the scheduler does.
  qos-flags.yaml: |
    []
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ebb-agent
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: agent
rules:
- apiGroups: [""]
  resources: [nodes, pods]
  verbs: ["list", "watch"]
- apiGroups: [node.katalyst.kubewharf.io]
  resources: [customnoderesources]
  verbs: [get, list, watch, create, patch]
- apiGroups: [node.katalyst.kubewharf.io]
  resources: [customnoderesources/status]
  verbs: [patch]
- apiGroups: [workload.katalyst.kubewharf.io]
  resources: [serviceprofiledescriptors]
  verbs: [get]
- apiGroups: [""]
  resources: [nodes/configz]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
- apiGroups: [""]
  resources: [pods]
  verbs: ["delete"]
- apiGroups: [""]
  resources: [pods/status]
  verbs: ["patch"]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: ["create"]
- apiGroups: [""]
  resources: [nodes]
  verbs: [patch]
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ebb-controller
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: controller
rules:
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
- apiGroups: [scheduling.x-k8s.io]
  resources: [podgroups]
  verbs: [list, watch]
- apiGroups: [scheduling.x-k8s.io]
  resources: [podgroups/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [pods/status]
  verbs: [patch]
- apiGroups: [workload.katalyst.kubewharf.io]
  resources: [serviceprofiledescriptors]
  verbs: [list, watch, patch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
- apiGroups: ["apps"]
  resources: ["deployments"]
  verbs: [list, watch]
- apiGroups: ["apps"]
  resources: ["statefulsets"]
  verbs: [list, watch]
- apiGroups: ["apps"]
  resources: ["replicasets"]
  verbs: [list, watch]
- apiGroups: ["apps"]
  resources: ["daemonsets"]
  verbs: [list, watch]
- apiGroups: ["batch"]
  resources: ["jobs"]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ebb-scheduler
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: scheduler
rules:
# What ebb's plugins need beyond the stock scheduler's roles.
- apiGroups: [node.katalyst.kubewharf.io]
  resources: [customnoderesources]
  verbs: [list, watch]
- apiGroups: [scheduling.x-k8s.io, scheduling.k8s.io, scheduling.godel.kubewharf.io, scheduling.volcano.sh]
  resources: [podgroups]
  verbs: [list, watch]
- apiGroups: [scheduling.x-k8s.io]
  resources: [elasticquotas]
  verbs: [list, watch]
- apiGroups: [topology.node.k8s.io]
  resources: [noderesourcetopologies]
  verbs: [list, watch]
# A gang is not released if its Job would fail by it.
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
# For victims under several budgets, which the Eviction API refuses.
- apiGroups: [policy]
  resources: [poddisruptionbudgets/status]
  verbs: [update]
# The stock role lacks this on older clusters.
- apiGroups: [storage.k8s.io]
  resources: [volumeattachments]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ebb-agent
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "ebb-agent"}
subjects:
- {kind: ServiceAccount, name: ebb-agent, namespace: "ebb-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ebb-controller
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "ebb-controller"}
subjects:
- {kind: ServiceAccount, name: ebb-controller, namespace: "ebb-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ebb-scheduler-base
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects:
- {kind: ServiceAccount, name: ebb-scheduler, namespace: "ebb-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ebb-scheduler-volumes
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:volume-scheduler"}
subjects:
- {kind: ServiceAccount, name: ebb-scheduler, namespace: "ebb-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ebb-scheduler
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "ebb-scheduler"}
subjects:
- {kind: ServiceAccount, name: ebb-scheduler, namespace: "ebb-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ebb-controller-lease
  namespace: "ebb-system"
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: controller
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: ["ebb-controller"]
  verbs: [get, update]
# A new leader says so in an event.
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ebb-scheduler-lease
  namespace: "ebb-system"
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: scheduler
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: ["ebb-scheduler"]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ebb-controller-lease
  namespace: "ebb-system"
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "ebb-controller-lease"}
subjects:
- {kind: ServiceAccount, name: ebb-controller, namespace: "ebb-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ebb-scheduler-authentication
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "extension-apiserver-authentication-reader"}
subjects:
- {kind: ServiceAccount, name: ebb-scheduler, namespace: "ebb-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ebb-scheduler-lease
  namespace: "ebb-system"
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "ebb-scheduler-lease"}
subjects:
- {kind: ServiceAccount, name: ebb-scheduler, namespace: "ebb-system"}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ebb-agent
  namespace: "ebb-system"
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: agent
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%} # An offer and its taints outlast a restart.
  selector:
    matchLabels:
      app.kubernetes.io/name: ebb
      app.kubernetes.io/instance: "ebb"
      app.kubernetes.io/component: agent
  template:
    metadata:
      labels:
        app.kubernetes.io/component: agent
        app.kubernetes.io/instance: ebb
        app.kubernetes.io/name: ebb
        app.kubernetes.io/version: dev
    spec:
      serviceAccountName: ebb-agent
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-node-critical
      tolerations:
      - operator: Exists
      securityContext:
        # Root owns the cgroup files and the sockets. No capability is needed.
        runAsUser: 0
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: agent
        image: "localhost/ebb:dev"
        imagePullPolicy: IfNotPresent
        command: [ebb-agent]
        args:
        - --node-name=$(NODE_NAME)
        - --confinement=policy
        - --dry-run=false
        - --cgroup-root=/host/cgroup
        - --pod-resources-socket=/host/pod-resources/kubelet.sock
        - --kubelet-config=/host/kubelet-config.yaml
        - --kubelet-host=$(HOST_IP)
        - --enforce-reclaimed-limits=true
        - --nri-socket=/host/nri/nri.sock
        - --memory-guard=true
        - --reclaim-cpu-threshold-percent=80
        - --reclaim-memory-threshold-percent=85
        - --lending-paused=false
        - --lending-node-selector=
        - --node-warm-up=10m
        - --eviction-plugins=*
        - --eviction-suppression-enable=true
        - --eviction-reclaimed-resources-threshold=resource.katalyst.kubewharf.io/reclaimed_memory=1.5
        - --eviction-reclaimed-resources-grace-period=60
        - --reclaimed-eviction-memory-grace-period=1
        - --eviction-cpu-grace-period=0
        - --pod-killer=eviction-api-killer
        - --plugin-registration-dir=/host/plugin-socks
        - --strict-authentication=true
        - --v=0
        env:
        - name: HOST_IP
          valueFrom:
            fieldRef:
              fieldPath: status.hostIP
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
        resources:
          requests:
            cpu: 20m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError
        ports:
        - {name: http, containerPort: 9460}
        livenessProbe:
          httpGet: {path: /livez, port: http}
          timeoutSeconds: 10
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /healthz, port: http}
          timeoutSeconds: 5
        volumeMounts:
        - {name: cgroup, mountPath: /host/cgroup, readOnly: false}
        - {name: nri, mountPath: /host/nri, readOnly: true}
        - {name: pod-resources, mountPath: /host/pod-resources, readOnly: true}
        - {name: kubelet-config, mountPath: /host/kubelet-config.yaml, readOnly: true}
        - {name: plugin-socks, mountPath: /host/plugin-socks, readOnly: true}
      volumes:
      - name: cgroup
        hostPath: {path: "/sys/fs/cgroup", type: Directory}
      - name: nri
        hostPath: {path: "/var/run/nri", type: DirectoryOrCreate}
      - name: pod-resources
        hostPath: {path: "/var/lib/kubelet/pod-resources", type: DirectoryOrCreate}
      - name: kubelet-config
        hostPath: {path: "/var/lib/kubelet/config.yaml", type: FileOrCreate}
      - name: plugin-socks
        hostPath: {path: "/var/lib/katalyst/plugin-socks", type: DirectoryOrCreate}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ebb-controller
  namespace: "ebb-system"
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: controller
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: ebb
      app.kubernetes.io/instance: "ebb"
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/instance: ebb
        app.kubernetes.io/name: ebb
        app.kubernetes.io/version: dev
    spec:
      serviceAccountName: ebb-controller
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-cluster-critical
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: ebb
            app.kubernetes.io/instance: "ebb"
            app.kubernetes.io/component: controller
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: controller
        image: "localhost/ebb:dev"
        imagePullPolicy: IfNotPresent
        command: [ebb-controller]
        args:
        - --leader-elect-resource-name=ebb-controller
        - --leader-elect-resource-namespace=ebb-system
        - --pod-groups=true
        - --volcano-pod-groups=false
        - --baselines=true
        - --spd-workload-resources=deployments.v1.apps,statefulsets.v1.apps,replicasets.v1.apps,daemonsets.v1.apps,jobs.v1.batch
        - --v=0
        resources:
          requests:
            cpu: 20m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError
        ports:
        - {name: http, containerPort: 8080}
        - {name: probes, containerPort: 8081}
        startupProbe:
          httpGet: {path: /healthz, port: probes}
          periodSeconds: 2
          failureThreshold: 60
        livenessProbe:
          httpGet: {path: /healthz, port: probes}
          timeoutSeconds: 10
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: probes}
          periodSeconds: 5
          timeoutSeconds: 5
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ebb-scheduler
  namespace: "ebb-system"
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: scheduler
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: ebb
      app.kubernetes.io/instance: "ebb"
      app.kubernetes.io/component: scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/component: scheduler
        app.kubernetes.io/instance: ebb
        app.kubernetes.io/name: ebb
        app.kubernetes.io/version: dev
      annotations:
        checksum/config: c102a9487089cc306c682cf65e4679f9fac64965bf053a7c30a34fa5b02b11a0
    spec:
      serviceAccountName: ebb-scheduler
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-cluster-critical
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: ebb
            app.kubernetes.io/instance: "ebb"
            app.kubernetes.io/component: scheduler
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: scheduler
        image: "localhost/ebb:dev"
        imagePullPolicy: IfNotPresent
        command: [kube-scheduler]
        args:
        - --config=/etc/ebb/config.yaml
        - --v=0
        resources:
          requests:
            cpu: 100m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError
        ports:
        - {name: https, containerPort: 10259}
        startupProbe:
          httpGet: {path: /livez, port: https, scheme: HTTPS}
          periodSeconds: 2
          failureThreshold: 60
        livenessProbe:
          httpGet: {path: /livez, port: https, scheme: HTTPS}
          timeoutSeconds: 10
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: https, scheme: HTTPS}
          periodSeconds: 5
          timeoutSeconds: 5
        volumeMounts:
        - {name: config, mountPath: /etc/ebb, readOnly: true}
      volumes:
      - name: config
        configMap: {name: ebb-scheduler}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ebb-hints
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: hints
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    - {apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets], operations: [CREATE, UPDATE]}
    - {apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs], operations: [CREATE, UPDATE]}
  matchConditions:
  - name: uses-ebb
    expression: |-
      object.metadata.?labels['ebb.sh/reclaimed'].hasValue() ||
      [dyn(object).spec.?jobTemplate.orValue(dyn(object)).spec.?template.orValue(dyn(object))].exists(pod,
        ['ebb.sh/reclaimed', 'katalyst.kubewharf.io/qos_level'].exists(key, pod.?metadata.?labels[key].hasValue()) ||
        ["katalyst.kubewharf.io/qos_level"].exists(key, pod.?metadata.?annotations[key].hasValue()) ||
        (pod.spec.containers + pod.spec.?initContainers.orValue([])).exists(c,
          c.?resources.?limits.orValue({}).exists(name, name.contains('katalyst.kubewharf.io/reclaimed_'))))
  variables:
  - name: pod
    expression: dyn(object).spec.?jobTemplate.orValue(dyn(object)).spec.?template.orValue(dyn(object))
  - name: containers
    expression: variables.pod.spec.containers + variables.pod.spec.?initContainers.orValue([])
  - name: selectors
    expression: |-
      [{"key":"katalyst.kubewharf.io/qos_level","level":"reclaimed_cores","value":"reclaimed_cores"},{"key":"katalyst.kubewharf.io/qos_level","level":"shared_cores","value":"shared_cores"},{"key":"katalyst.kubewharf.io/qos_level","level":"dedicated_cores","value":"dedicated_cores"},{"key":"katalyst.kubewharf.io/qos_level","level":"system_cores","value":"system_cores"}]
  - name: levelSelectors
    expression: variables.selectors.filter(s, variables.pod.?metadata.?annotations[s.key] == optional.of(s.value))
  - name: level
    expression: |-
      variables.pod.?metadata.?annotations['katalyst.kubewharf.io/qos_level'].orValue('') != '' &&
        !variables.levelSelectors.exists(s, s.key == 'katalyst.kubewharf.io/qos_level') ? 'invalid' :
      variables.levelSelectors.size() == 0 ? 'shared_cores' :
      variables.levelSelectors.exists(s, s.level != variables.levelSelectors[0].level) ? 'conflicting' :
      variables.levelSelectors[0].level
  - name: label
    expression: variables.pod.?metadata.?labels['ebb.sh/reclaimed'].orValue('false')
  - name: asksForConversion
    expression: |-
      variables.label == 'true' && !(variables.pod.?metadata.?annotations['kubernetes.io/config.mirror'].hasValue() ||
        variables.pod.?metadata.?labels['jobset.sigs.k8s.io/replicatedjob-name'].orValue('') == 'launcher' ||
        variables.pod.?metadata.?labels['ray.io/node-type'].orValue('') == 'head' ||
        variables.pod.?metadata.?labels['spark-role'].orValue('') == 'driver' ||
        variables.pod.?metadata.?labels['training.kubeflow.org/job-role'].orValue('') == 'launcher' ||
        variables.pod.?metadata.?labels['training.kubeflow.org/replica-type'].orValue('') == 'launcher')
  # Admission will put the level, the scheduler and the requests of such a template right.
  - name: convertedLater
    expression: variables.asksForConversion && request.kind.kind != 'Pod'
  - name: reclaimedNames
    expression: |-
      ["resource.katalyst.kubewharf.io/reclaimed_millicpu","katalyst.kubewharf.io/reclaimed_millicpu","resource.katalyst.kubewharf.io/reclaimed_memory","katalyst.kubewharf.io/reclaimed_memory"]
  - name: usesLent
    expression: |-
      variables.containers.exists(c, variables.reclaimedNames.exists(name,
        quantity(c.?resources.?limits[name].orValue('0')).isGreaterThan(quantity('0'))))
  - name: native
    expression: |-
      variables.containers.filter(c, ['cpu', 'memory'].exists(name,
        quantity(c.?resources.?requests[name].or(c.?resources.?limits[name]).orValue('0')).isGreaterThan(quantity('0')))).map(c, c.name)
  validations:
  - expression: variables.convertedLater || !variables.usesLent || variables.level in ['reclaimed_cores', 'invalid', 'conflicting']
    message: >-
      the pod asks for reclaimed resources without their level:
      set the annotation katalyst.kubewharf.io/qos_level: reclaimed_cores
  - expression: |-
      variables.convertedLater || !variables.usesLent ||
        variables.pod.spec.schedulerName != 'default-scheduler' || variables.pod.spec.?nodeName.orValue('') != ''
    message: >-
      the default scheduler sees no reclaimed resources, so the pod would stay Pending:
      set schedulerName: ebb-scheduler
  - expression: variables.convertedLater || variables.level != 'reclaimed_cores' || variables.native.size() == 0
    messageExpression: |-
      'a reclaimed pod with native requests takes capacity from online pods: in container ' + variables.native.join(', ') +
      ', set cpu and memory to "0", and give limits for resource.katalyst.kubewharf.io/reclaimed_millicpu and resource.katalyst.kubewharf.io/reclaimed_memory'
  - expression: variables.convertedLater || variables.level != 'invalid'
    message: >-
      ebb will not schedule a pod of an unknown level: set the annotation katalyst.kubewharf.io/qos_level
      to reclaimed_cores, shared_cores, dedicated_cores or system_cores
  - expression: variables.level != 'conflicting'
    messageExpression: |-
      'ebb will not schedule a pod of two levels: keep one of the annotations ' + variables.levelSelectors.map(s, s.key).join(', ')
  - expression: |-
      !variables.pod.?metadata.?labels['katalyst.kubewharf.io/qos_level'].hasValue() ||
        variables.convertedLater || variables.levelSelectors.size() > 0
    message: a label does not set the level; write katalyst.kubewharf.io/qos_level under the pod's annotations
  - expression: variables.label in ['true', 'false']
    message: the label ebb.sh/reclaimed does nothing unless it is "true"
  - expression: |-
      object.metadata.?labels['ebb.sh/reclaimed'].orValue('') != 'true' || variables.pod.?metadata.?labels['ebb.sh/reclaimed'].hasValue()
    message: >-
      only a pod's labels are read: add ebb.sh/reclaimed: "true" to the labels of the pod template
  - expression: |-
      variables.convertedLater || !variables.asksForConversion || variables.usesLent ||
      // The policy leaves a pod whose main container states no amounts, and its refusal says so.
      !(variables.containers[(variables.pod.spec.containers.transformList(i, c,
        c.name == object.metadata.?annotations['kubectl.kubernetes.io/default-container'].orValue(''), i) + [0])[0]].name in variables.native)
    message: >-
      no admission policy acts on the label ebb.sh/reclaimed here, so the pod keeps its native requests:
      pass the manifest through kubectl ebb convert
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ebb-namespace-hints
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: namespace-hints
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE]}
    objectSelector:
      matchExpressions:
      - {key: ebb.sh/reclaimed, operator: Exists}
  variables:
  - name: label
    expression: object.metadata.?labels['ebb.sh/reclaimed'].orValue('false')
  validations:
  - expression: variables.label in ['true', 'false']
    message: the label ebb.sh/reclaimed does nothing unless it is "true"
  - expression: variables.label != 'true' || !object.metadata.name.startsWith('kube-')
    message: the label ebb.sh/reclaimed does nothing on a system namespace; label the pods that may be evicted
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ebb-level
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: level
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
    # A write of the status can change annotations too.
    - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/status], operations: [UPDATE]}
  matchConditions:
  - name: level-annotation-changes
    expression: |-
      ["katalyst.kubewharf.io/qos_level"].exists(key,
        object.metadata.?annotations[key] != oldObject.metadata.?annotations[key])
  variables:
  - name: selectors
    expression: |-
      [{"key":"katalyst.kubewharf.io/qos_level","level":"reclaimed_cores","value":"reclaimed_cores"},{"key":"katalyst.kubewharf.io/qos_level","level":"shared_cores","value":"shared_cores"},{"key":"katalyst.kubewharf.io/qos_level","level":"dedicated_cores","value":"dedicated_cores"},{"key":"katalyst.kubewharf.io/qos_level","level":"system_cores","value":"system_cores"}]
  - name: beforeSelectors
    expression: variables.selectors.filter(s, oldObject.?metadata.?annotations[s.key] == optional.of(s.value))
  - name: before
    expression: |-
      oldObject.?metadata.?annotations['katalyst.kubewharf.io/qos_level'].orValue('') != '' &&
        !variables.beforeSelectors.exists(s, s.key == 'katalyst.kubewharf.io/qos_level') ? 'invalid' :
      variables.beforeSelectors.size() == 0 ? 'shared_cores' :
      variables.beforeSelectors.exists(s, s.level != variables.beforeSelectors[0].level) ? 'conflicting' :
      variables.beforeSelectors[0].level
  - name: afterSelectors
    expression: variables.selectors.filter(s, object.?metadata.?annotations[s.key] == optional.of(s.value))
  - name: after
    expression: |-
      object.?metadata.?annotations['katalyst.kubewharf.io/qos_level'].orValue('') != '' &&
        !variables.afterSelectors.exists(s, s.key == 'katalyst.kubewharf.io/qos_level') ? 'invalid' :
      variables.afterSelectors.size() == 0 ? 'shared_cores' :
      variables.afterSelectors.exists(s, s.level != variables.afterSelectors[0].level) ? 'conflicting' :
      variables.afterSelectors[0].level
  validations:
  # A pod with no readable level may be mended while it waits. Once bound it counts as shared_cores.
  - expression: |-
      variables.after == variables.before || variables.before in ['invalid', 'conflicting'] &&
        (oldObject.spec.?nodeName.orValue('') == '' || variables.after == 'shared_cores')
    messageExpression: |-
      'the QoS level of a pod cannot change, here from ' + variables.before + ' to ' + variables.after +
      ': set the level in its template, and replace the pod'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ebb-agent
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: agent
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact # RBAC grants these groups only.
    resourceRules:
    - {apiGroups: [node.katalyst.kubewharf.io], apiVersions: ["*"], resources: [customnoderesources, customnoderesources/status], operations: [CREATE, UPDATE]}
    - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}
    - {apiGroups: [""], apiVersions: [v1], resources: [events], operations: [CREATE, UPDATE]}
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}
    - {apiGroups: [""], apiVersions: [v1], resources: [pods/status], operations: [UPDATE]}
    - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
  matchConditions:
  - name: is-the-agent
    expression: request.userInfo.?username.orValue('') == 'system:serviceaccount:ebb-system:ebb-agent'
  variables:
  - {name: new, expression: dyn(object)}
  - {name: old, expression: dyn(oldObject)}
  - name: node
    expression: request.userInfo.?extra['authentication.kubernetes.io/node-name'].orValue([''])[0]
  - name: target
    expression: |-
      request.resource.resource + (request.?subResource.orValue('') == '' ? '' : '/' + request.subResource)
  - name: newTaintsOfOthers
    expression: |-
      variables.new.spec.?taints.orValue([]).filter(t, !t.key.startsWith('node.katalyst.kubewharf.io/') || t.effect == 'NoExecute')
  - name: newConditionsOfOthers
    expression: variables.new.status.?conditions.orValue([]).filter(c, c.type != 'DisruptionTarget')
  - name: oldTaintsOfOthers
    expression: |-
      variables.old.spec.?taints.orValue([]).filter(t, !t.key.startsWith('node.katalyst.kubewharf.io/') || t.effect == 'NoExecute')
  - name: oldConditionsOfOthers
    expression: variables.old.status.?conditions.orValue([]).filter(c, c.type != 'DisruptionTarget')
  validations:
  - expression: variables.node != ''
    message: ebb-agent may write only with the token of one of its pods, which names the node
    reason: Forbidden
  - expression: |-
      request.resource.resource in ['nodes', 'customnoderesources'] ? variables.new.metadata.name == variables.node :
      variables.target == 'events' ? [variables.new, variables.old].all(e, e == null || e.?source.?host.orValue('') == variables.node) :
      variables.target == 'pods/eviction' || variables.old.spec.?nodeName.orValue('') == variables.node
    messageExpression: "'the ebb-agent of node ' + variables.node + ' may write only what belongs to that node'"
    reason: Forbidden
  - expression: |-
      variables.target != 'nodes' || variables.newTaintsOfOthers == variables.oldTaintsOfOthers &&
      [variables.new.?metadata.orValue({}), variables.old.?metadata.orValue({})].all(fields, fields.all(key, key in ["managedFields"] || variables.new.?metadata.orValue({})[?key] == variables.old.?metadata.orValue({})[?key])) &&
      [variables.new.?spec.orValue({}), variables.old.?spec.orValue({})].all(fields, fields.all(key, key in ["taints"] || variables.new.?spec.orValue({})[?key] == variables.old.?spec.orValue({})[?key]))
    message: ebb-agent may change nothing of a Node but the taints under node.katalyst.kubewharf.io/ that evict no pod
    reason: Forbidden
  - expression: |-
      variables.target != 'pods/status' || variables.newConditionsOfOthers == variables.oldConditionsOfOthers &&
      [variables.new.?metadata.orValue({}), variables.old.?metadata.orValue({})].all(fields, fields.all(key, key in ["managedFields"] || variables.new.?metadata.orValue({})[?key] == variables.old.?metadata.orValue({})[?key])) &&
      [variables.new.?status.orValue({}), variables.old.?status.orValue({})].all(fields, fields.all(key, key in ["conditions"] || variables.new.?status.orValue({})[?key] == variables.old.?status.orValue({})[?key]))
    message: ebb-agent may change nothing of a pod but its DisruptionTarget condition
    reason: Forbidden
  # An eviction does not show its pod, but a deletion does. See ChargeBudget in internal/kube.
  - expression: variables.target != 'pods/eviction' || variables.new.?deleteOptions.?preconditions.?uid.orValue('') == 'only-charge-the-budget'
    message: ebb-agent may use the Eviction API only to charge a PodDisruptionBudget, as it does with --confinement=policy
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ebb-controller
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: controller
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact # RBAC grants these groups only.
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods/status], operations: [UPDATE]}
    - {apiGroups: [scheduling.x-k8s.io], apiVersions: [v1alpha1], resources: [elasticquotas], operations: [UPDATE]}
  matchConditions:
  - name: is-the-controller
    expression: request.userInfo.?username.orValue('') == 'system:serviceaccount:ebb-system:ebb-controller'
  variables:
  - {name: new, expression: dyn(object)}
  - {name: old, expression: dyn(oldObject)}
  validations:
  - expression: |-
      request.resource.resource != 'pods' ||
      variables.new.status == variables.old.status &&
      [variables.new.?metadata.orValue({}), variables.old.?metadata.orValue({})].all(fields, fields.all(key, key in ["annotations","managedFields"] || variables.new.?metadata.orValue({})[?key] == variables.old.?metadata.orValue({})[?key])) &&
      [variables.new.?metadata.?annotations.orValue({}), variables.old.?metadata.?annotations.orValue({})].all(fields, fields.all(key, key in ["spd.katalyst.kubewharf.io/name"] || variables.new.?metadata.?annotations.orValue({})[?key] == variables.old.?metadata.?annotations.orValue({})[?key]))
    message: ebb-controller may change nothing of a pod but the annotation spd.katalyst.kubewharf.io/name
    reason: Forbidden
  - expression: |-
      request.resource.resource != 'elasticquotas' ||
      variables.new.?spec == variables.old.?spec &&
      [variables.new.?metadata.orValue({}), variables.old.?metadata.orValue({})].all(fields, fields.all(key, key in ["annotations","managedFields"] || variables.new.?metadata.orValue({})[?key] == variables.old.?metadata.orValue({})[?key])) &&
      [variables.new.?metadata.?annotations.orValue({}), variables.old.?metadata.?annotations.orValue({})].all(fields, fields.all(key, key in ["ebb.sh/last-valid-min"] || variables.new.?metadata.?annotations.orValue({})[?key] == variables.old.?metadata.?annotations.orValue({})[?key]))
    message: ebb-controller may change nothing of an ElasticQuota but its status and the annotation ebb.sh/last-valid-min
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ebb-hints
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: hints
spec:
  policyName: ebb-hints
  validationActions: [Warn]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ebb-namespace-hints
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: namespace-hints
spec:
  policyName: ebb-namespace-hints
  validationActions: [Warn]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ebb-level
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: level
spec:
  policyName: ebb-level
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ebb-agent
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: agent
spec:
  policyName: ebb-agent
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ebb-controller
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: controller
spec:
  policyName: ebb-controller
  validationActions: [Deny]
