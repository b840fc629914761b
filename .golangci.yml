version: "2"

run:
  relative-path-mode: cfg

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable: [copyloopvar, depguard, errorlint, misspell, nolintlint, unconvert]
  settings:
    errorlint:
      errorf: false
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # Upstream's generators need names such as SetDefaults_X, which ST1003 forbids.
      checks: [all, -ST1003, -QF1008]
    # Imports point down the table in docs/development.md.
    depguard:
      rules:
        test-code:
          list-mode: lax
          files: ['$all', '!$test', '!${base-path}/test/**']
          deny:
          - {pkg: github.com/ebb-scheduler/ebb/test, desc: only tests may import this}
          - {pkg: k8s.io/kubernetes/cmd/kube-apiserver, desc: only tests may import this}
          - {pkg: go.etcd.io/etcd/server, desc: only tests may import this}
        soak-checker:
          list-mode: lax
          files: ['${base-path}/test/soak/check/**', '${base-path}/test/soak/follow/**']
          allow: [github.com/ebb-scheduler/ebb/test/soak/follow, github.com/ebb-scheduler/ebb/test/soak/check]
          deny:
          - {pkg: github.com/ebb-scheduler/ebb, desc: the checker shares no code with what it checks}
        programs:
          list-mode: lax
          files: ['$all', '!${base-path}/cmd/**', '!${base-path}/test/**', '!${base-path}/examples/**', '!${base-path}/internal/agent/**', '!${base-path}/internal/controller/**', '!${base-path}/internal/cli/**']
          deny:
          - {pkg: github.com/ebb-scheduler/ebb/internal/agent, desc: only cmd may import a program}
          - {pkg: github.com/ebb-scheduler/ebb/internal/controller, desc: only cmd may import a program}
          - {pkg: github.com/ebb-scheduler/ebb/internal/cli, desc: only cmd may import a program}
        scheduler:
          list-mode: lax
          files: ['$all', '!$test', '!${base-path}/cmd/kube-scheduler/**', '!${base-path}/test/**', '!${base-path}/examples/**', '!${base-path}/internal/cli/**', '!${base-path}/internal/registry/**', '!${base-path}/pkg/scheduler/**']
          deny:
          - {pkg: github.com/ebb-scheduler/ebb/pkg/scheduler, desc: only the assembled scheduler and the CLI may import this}
          - {pkg: github.com/ebb-scheduler/ebb/pkg/plugins, desc: only the assembled scheduler and the CLI may import this}
          - {pkg: github.com/ebb-scheduler/ebb/internal/registry, desc: only the assembled scheduler and the CLI may import this}
          - {pkg: github.com/ebb-scheduler/ebb/internal/fastpath, desc: only the assembled scheduler and the CLI may import this}
        node-programs:
          list-mode: lax
          files: ['${base-path}/internal/agent/**', '${base-path}/internal/controller/**', '${base-path}/cmd/ebb-agent/**', '${base-path}/cmd/ebb-controller/**', '!$test']
          deny:
          - {pkg: k8s.io/kubernetes/pkg/scheduler, desc: the agent and the controller do not link the scheduler}
          - {pkg: k8s.io/kube-scheduler, desc: the agent and the controller do not link the scheduler}
          - {pkg: github.com/ebb-scheduler/ebb/internal/configfile, desc: the agent and the controller do not link the scheduler}
          - {pkg: github.com/ebb-scheduler/ebb/internal/configscheme, desc: the agent and the controller do not link the scheduler}
          - {pkg: github.com/ebb-scheduler/ebb/internal/migrate, desc: the agent and the controller do not link the scheduler}
          - {pkg: github.com/ebb-scheduler/ebb/internal/usage, desc: the agent and the controller do not link the scheduler}
        pure-decisions:
          list-mode: lax
          files: ['${base-path}/pkg/victims/**', '${base-path}/internal/preempt/*.go', '${base-path}/internal/preempt/budget/**', '${base-path}/internal/numa/**', '${base-path}/internal/gang/**', '${base-path}/internal/baseline/**', '${base-path}/internal/scoring/**', '${base-path}/internal/adopt/**', '!$test']
          deny:
          - {pkg: k8s.io/client-go, desc: decisions take values and return values}
          - {pkg: k8s.io/kube-scheduler/framework, desc: decisions take values and return values}
          - {pkg: github.com/ebb-scheduler/ebb/internal/roster, desc: decisions take values and return values}
          - {pkg: github.com/ebb-scheduler/ebb/internal/usage, desc: decisions take values and return values}
          - {pkg: github.com/ebb-scheduler/ebb/internal/configscheme, desc: decisions take values and return values}
          - {pkg: github.com/ebb-scheduler/ebb/internal/configfile, desc: decisions take values and return values}
        vocabulary:
          list-mode: lax
          files: ['${base-path}/apis/**', '${base-path}/internal/{cnr,offer,quantity,qos,profile}/**', '!$test']
          allow:
          - github.com/ebb-scheduler/ebb/apis
          - github.com/ebb-scheduler/ebb/internal/offer
          - github.com/ebb-scheduler/ebb/internal/quantity
          - github.com/ebb-scheduler/ebb/internal/qos
          - github.com/ebb-scheduler/ebb/internal/crdwatch
          - github.com/ebb-scheduler/ebb/internal/saturate
          deny:
          - {pkg: github.com/ebb-scheduler/ebb, desc: vocabulary and API types import nothing above them}
        helpers:
          list-mode: lax
          files: ['${base-path}/internal/{crdwatch,listfirst,cyclestate,nodememo,document,saturate,usertext,version}/**', '!$test']
          allow: [github.com/ebb-scheduler/ebb/internal/listfirst]
          deny:
          - {pkg: github.com/ebb-scheduler/ebb, desc: helpers know nothing of ebb}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/ebb-scheduler/ebb]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
