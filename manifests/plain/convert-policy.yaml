# Written by `make generate`. Do not edit.
# For Kubernetes 1.36 and later: converts pods with the label ebb.sh/reclaimed: "true".
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: ebb-convert
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: convert
spec:
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded # Webhooks add sidecars later.
  matchConstraints:
    objectSelector:
      matchLabels: {ebb.sh/reclaimed: "true"}
      matchExpressions:
      - {key: spark-role, operator: NotIn, values: [driver]}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  matchConditions:
  - name: not-a-static-pod
    expression: "!object.metadata.?annotations['kubernetes.io/config.mirror'].hasValue()"
  variables:
  - name: zero
    expression: quantity('0')
  - name: appContainers
    expression: object.spec.?containers.orValue([])
  - name: containers
    expression: variables.appContainers + object.spec.?initContainers.orValue([])
  - name: paths
    expression: |-
      variables.containers.transformList(i, c, i < variables.appContainers.size() ?
        '/spec/containers/' + string(i) :
        '/spec/initContainers/' + string(i - variables.appContainers.size()))
  # For each container, the native amount to move. CPU is the request, or else the limit.
  - name: cpuNative
    expression: |-
      variables.containers.map(c,
        quantity(c.?resources.?requests.cpu.orValue('0')).isGreaterThan(variables.zero) ?
          c.resources.requests.cpu : c.?resources.?limits.cpu.orValue('0'))
  # Memory is the larger of the two, unless the limit is a LimitRange's default.
  - name: defaultedMemoryLimits
    expression: |-
      object.metadata.?annotations['kubernetes.io/limit-ranger'].orValue('').split('; ')
        .filter(entry, entry.matches('(^| )memory(, .*)? limit for '))
  - name: memoryNative
    expression: |-
      variables.containers.map(c,
        quantity(c.?resources.?requests.memory.orValue('0')).isGreaterThan(variables.zero) && (
          variables.defaultedMemoryLimits.exists(entry, entry.endsWith('container ' + c.name)) ||
          !quantity(c.resources.?limits.memory.orValue('0')).isGreaterThan(quantity(c.resources.requests.memory))) ?
          c.resources.requests.memory : c.?resources.?limits.memory.orValue('0'))
  # The same as whole millicores and bytes. A quantity can be read only as a float, which is exact
  # enough up to the cap. The API server has already rounded it up to a thousandth.
  - name: cpuAmounts
    expression: |-
      variables.cpuNative.map(text, quantity(text)).map(q,
        !q.isGreaterThan(variables.zero) ? '' :
        q.isGreaterThan(quantity('100G')) ? '100T' :
        string(int(q.asApproximateFloat() * 1000.0 + 0.5)))
  - name: memoryAmounts
    expression: |-
      variables.memoryNative.map(text,
        !quantity(text).isGreaterThan(variables.zero) ? '' :
        quantity(text).isGreaterThan(quantity('100T')) ? '100T' :
        [int(quantity(text).asApproximateFloat() + 0.5)].map(nearest,
          quantity(text).compareTo(quantity(string(nearest))) == 0 ? string(text) :
          string(quantity(text).isGreaterThan(quantity(string(nearest))) ? nearest + 1 : nearest))[0])
  # For each container, the reclaimed name and amount, or an empty list. One that it already
  # has comes first. A plain init container with none takes the first container's.
  - name: cpuOwn
    expression: |-
      variables.containers.transformList(i, c,
        quantity(c.?resources.?limits['resource.katalyst.kubewharf.io/reclaimed_millicpu'].orValue('0')).isGreaterThan(variables.zero) ?
          ['resource.katalyst.kubewharf.io/reclaimed_millicpu', string(c.resources.limits['resource.katalyst.kubewharf.io/reclaimed_millicpu'])] :
        quantity(c.?resources.?limits['katalyst.kubewharf.io/reclaimed_millicpu'].orValue('0')).isGreaterThan(variables.zero) ?
          ['katalyst.kubewharf.io/reclaimed_millicpu', string(c.resources.limits['katalyst.kubewharf.io/reclaimed_millicpu'])] :
        variables.cpuAmounts[i] != '' ? ['resource.katalyst.kubewharf.io/reclaimed_millicpu', string(variables.cpuAmounts[i])] : [])
  - name: cpu
    expression: |-
      variables.containers.transformList(i, c,
        variables.cpuOwn[variables.cpuOwn[i].size() == 0 &&
          i >= variables.appContainers.size() && c.?restartPolicy.orValue('') != 'Always' ? 0 : i])
  - name: memoryOwn
    expression: |-
      variables.containers.transformList(i, c,
        quantity(c.?resources.?limits['resource.katalyst.kubewharf.io/reclaimed_memory'].orValue('0')).isGreaterThan(variables.zero) ?
          ['resource.katalyst.kubewharf.io/reclaimed_memory', string(c.resources.limits['resource.katalyst.kubewharf.io/reclaimed_memory'])] :
        quantity(c.?resources.?limits['katalyst.kubewharf.io/reclaimed_memory'].orValue('0')).isGreaterThan(variables.zero) ?
          ['katalyst.kubewharf.io/reclaimed_memory', string(c.resources.limits['katalyst.kubewharf.io/reclaimed_memory'])] :
        variables.memoryAmounts[i] != '' ? ['resource.katalyst.kubewharf.io/reclaimed_memory', string(variables.memoryAmounts[i])] : [])
  - name: memory
    expression: |-
      variables.containers.transformList(i, c,
        variables.memoryOwn[variables.memoryOwn[i].size() == 0 &&
          i >= variables.appContainers.size() && c.?restartPolicy.orValue('') != 'Always' ? 0 : i])
  # The kubelet would read a native limit of 0 as the whole node, so a variable that refers to one gets the
  # borrowed amount. These go by the variable's path. In a divisor, a CPU is 1000 of that amount.
  - name: names
    expression: variables.containers.map(c, string(c.name))
  - name: references
    expression: |-
      variables.containers.transformMapEntry(i, c,
        c.?env.orValue([]).transformMapEntry(j, e, e.?valueFrom.?resourceFieldRef.hasValue(), {variables.paths[i] + '/env/' + string(j): {
          'field': dyn(e.valueFrom.resourceFieldRef.?resource.orValue('')),
          'divisor': dyn(e.valueFrom.resourceFieldRef.?divisor.orValue('0')),
          'container': dyn(variables.names.indexOf(string(e.valueFrom.resourceFieldRef.?containerName.orValue(c.name))))}}))
  - name: borrowed
    expression: |-
      variables.references.transformMap(path, ref, ref.container < 0 ? [] :
        ref.field in ['requests.cpu', 'limits.cpu'] ? variables.cpu[ref.container] :
        ref.field in ['requests.memory', 'limits.memory'] ? variables.memory[ref.container] :
        [])
  - name: fractions
    expression: |-
      variables.references.transformMap(path, ref, variables.borrowed[path].size() > 0, [
        quantity(variables.borrowed[path][1]).asApproximateFloat(),
        (quantity(ref.divisor).isGreaterThan(variables.zero) ? quantity(ref.divisor).asApproximateFloat() : 1.0) * (ref.field.endsWith('.cpu') ? 1000.0 : 1.0)
      ].map(x, x > 1e14 ? 100000000000000 : x < 1.0 ? 1 : int(x + 0.5)))
  # By now a pod that named no class has the cluster's default one. Its managed fields tell them
  # apart. After a first conversion, any other class is a webhook's choice.
  - name: needsClass
    expression: |-
      object.spec.?priorityClassName.orValue('') == '' || (
        has(object.metadata.managedFields) &&
        !object.metadata.managedFields.exists(m, m.?fieldsV1['f:spec']['f:priorityClassName'].hasValue()) &&
        !(object.metadata.?annotations['katalyst.kubewharf.io/qos_level'].orValue('') == 'reclaimed_cores' &&
          variables.containers.exists(c, c.?resources.?limits.cpu.orValue('') == '0')))
  # Native amounts become "0": unlike a missing key, that passes a quota and a LimitRange leaves it.
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: |-
        (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
        [JSONPatch{op: 'add', path: '/metadata/annotations/katalyst.kubewharf.io~1qos_level', value: 'reclaimed_cores'}] +
        (object.spec.schedulerName in ["ebb-scheduler"] ? [] :
          [JSONPatch{op: 'add', path: '/spec/schedulerName', value: "ebb-scheduler"}]) +
        (!variables.needsClass ? [] :
          [JSONPatch{op: 'add', path: '/spec/priorityClassName', value: "ebb-reclaimed"}] +
          (has(object.spec.priority) ? [JSONPatch{op: 'remove', path: '/spec/priority'}] : []) +
          (has(object.spec.preemptionPolicy) ? [JSONPatch{op: 'remove', path: '/spec/preemptionPolicy'}] : []))
        + variables.fractions.map(path, JSONPatch{op: 'remove', path: path + '/valueFrom'}) +
        variables.fractions.transformList(path, n, JSONPatch{op: 'add', path: path + '/value', value: string((n[0] + n[1] - 1) / n[1])}) +
        variables.containers.transformList(i, c, !c.?resources.?requests.hasValue(),
          JSONPatch{op: 'add', path: variables.paths[i] + '/resources/requests', value: {}}) +
        variables.cpu.transformList(i, move, move.size() > 0,
          JSONPatch{op: 'add', path: variables.paths[i] + '/resources/requests/' + jsonpatch.escapeKey(move[0]), value: move[1]}) +
        variables.cpu.transformList(i, move, move.size() > 0,
          JSONPatch{op: 'add', path: variables.paths[i] + '/resources/requests/cpu', value: '0'}) +
        variables.memory.transformList(i, move, move.size() > 0,
          JSONPatch{op: 'add', path: variables.paths[i] + '/resources/requests/' + jsonpatch.escapeKey(move[0]), value: move[1]}) +
        variables.memory.transformList(i, move, move.size() > 0,
          JSONPatch{op: 'add', path: variables.paths[i] + '/resources/requests/memory', value: '0'}) +
        variables.containers.transformList(i, c, !c.?resources.?limits.hasValue(),
          JSONPatch{op: 'add', path: variables.paths[i] + '/resources/limits', value: {}}) +
        variables.cpu.transformList(i, move, move.size() > 0,
          JSONPatch{op: 'add', path: variables.paths[i] + '/resources/limits/' + jsonpatch.escapeKey(move[0]), value: move[1]}) +
        variables.cpu.transformList(i, move, move.size() > 0,
          JSONPatch{op: 'add', path: variables.paths[i] + '/resources/limits/cpu', value: '0'}) +
        variables.memory.transformList(i, move, move.size() > 0,
          JSONPatch{op: 'add', path: variables.paths[i] + '/resources/limits/' + jsonpatch.escapeKey(move[0]), value: move[1]}) +
        variables.memory.transformList(i, move, move.size() > 0,
          JSONPatch{op: 'add', path: variables.paths[i] + '/resources/limits/memory', value: '0'})
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: ebb-convert
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: convert
spec:
  policyName: ebb-convert
---
# A mutating policy cannot word a refusal, and a webhook may still add what a pod lacks.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ebb-convert
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: convert
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchLabels: {ebb.sh/reclaimed: "true"}
      matchExpressions:
      - {key: spark-role, operator: NotIn, values: [driver]}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  matchConditions:
  - name: not-a-static-pod
    expression: "!object.metadata.?annotations['kubernetes.io/config.mirror'].hasValue()"
  variables:
  - name: spec
    expression: dyn(object).spec
  - name: lasting
    expression: variables.spec.containers + variables.spec.?initContainers.orValue([]).filter(c, c.?restartPolicy.orValue('') == 'Always')
  - name: missing
    expression: |-
      variables.lasting.map(c, [] + (
        ["cpu","resource.katalyst.kubewharf.io/reclaimed_millicpu","katalyst.kubewharf.io/reclaimed_millicpu"].exists(name,
          quantity(c.?resources.?requests[name].orValue('0')).isGreaterThan(quantity('0'))) ? [] : ['resources.requests.cpu']) + (
        ["memory","resource.katalyst.kubewharf.io/reclaimed_memory","katalyst.kubewharf.io/reclaimed_memory"].exists(name,
          quantity(c.?resources.?requests[name].orValue('0')).isGreaterThan(quantity('0'))) ? [] : ['resources.requests.memory']))
  validations:
  - expression: variables.spec.?resources.?requests.orValue({}).size() + variables.spec.?resources.?limits.orValue({}).size() == 0
    message: >-
      pod-level resources cannot be moved to lent capacity:
      remove spec.resources, and add resources.requests.cpu and resources.requests.memory to each container
  - expression: variables.missing.all(fields, fields.size() == 0)
    messageExpression: |-
      'a pod on lent capacity must say how much it needs: ' + variables.missing.transformList(i, fields, fields.size() > 0,
        'add ' + fields.join(' and ') + ' to container ' + variables.lasting[i].name).join('; ')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ebb-convert
  labels:
    app.kubernetes.io/name: ebb
    app.kubernetes.io/instance: "ebb"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: convert
spec:
  policyName: ebb-convert
  validationActions: [Deny]
