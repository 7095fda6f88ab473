# Prometheus alert rules for headgate. Name this file under `rule_files`, and scrape the gateways as the job `headgate`.
groups:
  - name: headgate
    rules:
      - alert: HeadgateDown
        expr: up{job="headgate"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer its scrapes."
          description: Check the process, and that Prometheus sends admin.read_token.

      - alert: HeadgateUpstreamDown
        expr: headgate_upstream_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use {{ $labels.upstream }} of the server {{ $labels.server }}."
          description: It refuses connections or fails its health check.

      - alert: HeadgateServerErrors
        expr: |
          sum by (job, server) (rate(headgate_requests_total{code=~"5.."}[5m]))
            / sum by (job, server) (rate(headgate_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests for the server {{ $labels.server }} get a 5xx."
          description: headgate_upstream_errors_total tells a failing upstream from one that answers with errors.

      - alert: HeadgateLimitRefusesMost
        expr: |
          sum by (job, limit) (rate(headgate_decisions_total{result="limited"}[5m]))
            / sum by (job, limit) (rate(headgate_decisions_total[5m])) > 0.5
          and sum by (job, limit) (rate(headgate_decisions_total{result="limited"}[5m])) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The limit {{ $labels.limit }} refuses {{ $value | humanizePercentage }} of its requests."
          description: The dashboard's top clients show whether that is one client, or a limit that is set too low.

      - alert: HeadgateManyUnauthorized
        expr: |
          sum by (job) (rate(headgate_rejected_total{code="401"}[5m]))
            / sum by (job) (rate(headgate_requests_total[5m])) > 0.5
          and sum by (job) (rate(headgate_rejected_total{code="401"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests get 401."
          description: Keys are being guessed, or good ones have stopped working. See headgate_tokens_refused_total.

      - alert: HeadgateReloadFailed
        expr: headgate_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The rules file of {{ $labels.instance }} has errors."
          description: Older rules are in force, and a restart would fail. `headgate check` prints the errors.

      - alert: HeadgateRedisAway
        expr: headgate_redis_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} decides without Redis."
          description: Its limits follow on_failure until Redis answers.

      - alert: HeadgateStateFileFailing
        expr: headgate_state_file_ok == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write its state file."
          description: A restart would forget what was spent. The log has the cause.

      - alert: HeadgateKeysOverflow
        expr: increase(headgate_evictions_total[10m]) > 0 or increase(headgate_keys_turned_away_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The limit {{ $labels.limit }} on {{ $labels.instance }} has more keys than max_keys."
          description: Some clients are forgotten early or turned away. Raise max_keys.

      - alert: HeadgateConnectionsShed
        expr: increase(headgate_connections_shed_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps closing connections at a maximum ({{ $labels.reason }})."
          description: Raise that setting under `max`, or add a node.

      - alert: HeadgateDatabaseAway
        expr: headgate_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use its database."
          description: Known keys still work, but none can be made or revoked. Stopping the node now loses usage.

      - alert: HeadgateUsageLost
        expr: increase(headgate_usage_dropped_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is losing usage."
          description: More is waiting for the database than memory may hold, so invoices will be too low.

      - alert: HeadgateWebhooksFailing
        expr: |
          sum by (job) (increase(headgate_webhooks_total{result="failed"}[15m])) > 0
          unless sum by (job) (increase(headgate_webhooks_total{result="delivered"}[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Quota alerts do not reach their receiver.
          description: They are sent again for three days. The log has the cause.
