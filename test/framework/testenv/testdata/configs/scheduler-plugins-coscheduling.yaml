# Gangs as scheduler-plugins sets them up: beside DefaultPreemption, and with the queue's sort replaced.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection: {leaderElect: false}
profiles:
- schedulerName: default-scheduler
  pluginConfig: [{name: Coscheduling, args: {permitWaitingTimeSeconds: 15}}]
  plugins:
    queueSort: {disabled: [{name: "*"}], enabled: [{name: Coscheduling}]}
    multiPoint: {enabled: [{name: Coscheduling}]}
