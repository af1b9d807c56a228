# Prometheus alerting rules. The chart puts the label matchers of its own series in place of RELEASE.
- alert: GangschedNoLeader
  expr: absent(gangsched_leader{RELEASE} == 1)
  for: 2m
  labels: {severity: critical}
  annotations:
    summary: No gangsched replica leads, so no gang starts.
    description: Look at the pods and their logs. This also fires if Prometheus does not scrape them.
- alert: GangschedSeveralLeaders
  expr: sum(gangsched_leader{RELEASE}) > 1
  for: 2m
  labels: {severity: critical}
  annotations:
    summary: Several gangsched replicas lead, and may give out the same room twice.
    description: They do not share a Lease. Finish or undo the rollout that changed its name or namespace.
- alert: GangschedStaleWatch
  expr: gangsched_stale_watches{RELEASE} > 0
  for: 2m
  labels: {severity: warning}
  annotations:
    summary: "{{ $labels.pod }} cannot follow the cluster, and writes nothing until it can."
    description: Check the API server, and any proxy that may cut or buffer long requests.
- alert: GangschedApiErrors
  expr: sum by (code) (rate(gangsched_api_errors_total{RELEASE}[5m])) > 0.1
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: gangsched's requests keep failing with {{ $labels.code }}.
    description: 401 and 403 point to its account, 429 to flow control or a disruption budget, 5xx to the server or a webhook.
- alert: GangschedBindsRefused
  expr: sum by (queue) (gangsched_waiting_gangs{RELEASE,reason="BindFailed"}) > 0
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: The API server refuses to bind gangs of the queue {{ $labels.queue }}.
    description: The gangs' events quote the refusal, which often comes from an admission webhook.
- alert: GangschedRollbacks
  expr: sum(increase(gangsched_rollbacks_total{RELEASE}[30m])) > 0
  labels: {severity: warning}
  annotations:
    summary: A gang stayed half bound until its timeout, and its bound members were evicted.
    description: That may have failed the workload. The leader's log names the gang.
- alert: GangschedSlowDecisions
  expr: histogram_quantile(0.99, sum by (le) (rate(gangsched_decision_seconds_bucket{RELEASE}[10m]))) > 1
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: One decision in a hundred takes over a second, during which other gangs wait.
    description: Check that the leader gets a whole core, and look for gangs that say NoPlacementFound.
- alert: GangschedGangsNeedAttention
  expr: >-
    sum by (queue, reason)
    (gangsched_waiting_gangs{RELEASE,reason=~"InvalidSpec|Unsupported|WrongScheduler|QueueUnavailable|PodGroupNotFound"})
    > 0
  for: 30m
  labels: {severity: info}
  annotations:
    summary: Gangs of the queue {{ $labels.queue }} say {{ $labels.reason }}, which waiting does not cure.
    description: Their status or events say what to change.
- alert: GangschedUsageNotStored
  expr: sum(increase(gangsched_usage_store_failures_total{RELEASE}[30m])) > 0
  for: 35m
  labels: {severity: warning}
  annotations:
    summary: gangsched cannot store usage, and loses it when the leader ends.
    description: The leader's log names the cause, such as a missing CRD or a GangUsage that cannot be read.
