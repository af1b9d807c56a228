# The dashboard, three panels to a row, with each query under its legend. RELEASE is as in alerts.yaml.
- title: Waiting gangs by reason
  unit: short
  queries:
    "{{reason}}": sum by (reason) (gangsched_waiting_gangs{RELEASE})
- title: Waiting gangs by queue
  unit: short
  queries:
    "{{queue}}": sum by (queue) (gangsched_waiting_gangs{RELEASE})
- title: Running gangs
  unit: short
  queries:
    "{{queue}}": sum by (queue) (gangsched_running_gangs{RELEASE})
- title: Devices in use
  unit: short
  queries:
    "{{queue}}, {{resource}} {{flavor}}": >-
      sum by (queue, resource, flavor) (rate(gangsched_usage_seconds_total{RELEASE,resource=~".+/.+"}[5m]))
- title: Device hours in the past week
  unit: short
  queries:
    "{{queue}}, {{resource}} {{flavor}}": >-
      sum by (queue, resource, flavor) (increase(gangsched_usage_seconds_total{RELEASE,resource=~".+/.+"}[7d])) / 3600
- title: Cores in use
  unit: short
  queries:
    "{{queue}}": sum by (queue) (rate(gangsched_usage_seconds_total{RELEASE,resource="cpu"}[5m]))
- title: Wait until start
  unit: s
  queries:
    median: histogram_quantile(0.5, sum by (le) (rate(gangsched_wait_seconds_bucket{RELEASE}[30m])))
    95th percentile: histogram_quantile(0.95, sum by (le) (rate(gangsched_wait_seconds_bucket{RELEASE}[30m])))
- title: Time per decision
  unit: s
  queries:
    median: histogram_quantile(0.5, sum by (le) (rate(gangsched_decision_seconds_bucket{RELEASE}[5m])))
    99th percentile: histogram_quantile(0.99, sum by (le) (rate(gangsched_decision_seconds_bucket{RELEASE}[5m])))
- title: Binds
  unit: ops
  queries:
    "{{result}}": sum by (result) (rate(gangsched_binds_total{RELEASE}[5m]))
- title: Evictions and rollbacks in the past hour
  unit: short
  queries:
    "pods, for {{cause}}": sum by (cause) (increase(gangsched_evictions_total{RELEASE}[1h]))
    attempts rolled back: sum(increase(gangsched_rollbacks_total{RELEASE}[1h]))
- title: Reservations
  unit: short
  queries:
    "{{purpose}}": sum by (purpose) (gangsched_reservations{RELEASE})
- title: Reserved cores and devices
  unit: short
  queries:
    "{{resource}}, {{purpose}}": >-
      sum by (purpose, resource) (gangsched_reserved_amount{RELEASE,resource=~"cpu|.+/.+"})
- title: Devices by queue and flavor
  unit: short
  queries:
    "{{queue}} uses {{resource}}": max by (queue, resource) (gangsched_queue_used_amount{RELEASE,resource=~".+/.+"})
    "{{queue}} is guaranteed {{resource}}": >-
      max by (queue, resource) (gangsched_queue_guaranteed_amount{RELEASE,resource=~".+/.+"})
- title: Leader and stale watches
  unit: short
  queries:
    "{{pod}} leads": gangsched_leader{RELEASE}
    "{{pod}} stale": gangsched_stale_watches{RELEASE}
- title: API errors
  unit: ops
  queries:
    "{{code}}": sum by (code) (rate(gangsched_api_errors_total{RELEASE}[5m]))
- title: Reserved memory
  unit: bytes
  queries:
    "{{purpose}}": sum by (purpose) (gangsched_reserved_amount{RELEASE,resource="memory"})
- title: The scheduler's CPU, in cores
  unit: short
  queries:
    "{{pod}}": rate(process_cpu_seconds_total{RELEASE}[5m])
- title: The scheduler's memory
  unit: bytes
  queries:
    "{{pod}}": process_resident_memory_bytes{RELEASE}
