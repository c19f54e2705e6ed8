# A Prometheus rule file as it is. The chart wraps it in a PrometheusRule.
groups:
  - name: meitner
    rules:
      - alert: MeitnerRouterDown
        expr: absent(meitner_process{role=~"router|standalone"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No router can be scraped
          description: HTTP triggers may be unanswered. See whether the routers run, and whether Prometheus reaches their admin port.
      - alert: MeitnerConsoleDown
        expr: absent(meitner_process{role=~"console|standalone"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No console can be scraped
          description: Without one, the API and /fn are away, and functions that are not warm cannot get their code.
      - alert: MeitnerNoLeader
        expr: absent(meitner_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No controller leads
          description: No cell is started, and builds and triggers wait. Read the controllers' logs.
      - alert: MeitnerCallsUnavailable
        expr: |
          sum(rate(meitner_call_failures_total{kind="unavailable"}[5m])) / sum(rate(meitner_calls_total[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Calls cannot be given to their functions
          description: "{{ $value | humanizePercentage }} of calls get 503 from the platform. The log has the causes, as `cannot serve a request`."
      - alert: MeitnerCallsOverloaded
        expr: |
          sum(rate(meitner_call_failures_total{kind="overloaded"}[5m])) / sum(rate(meitner_calls_total[5m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Functions have more calls than they can queue
          description: "{{ $value | humanizePercentage }} of calls get 429. A tenant may need a higher quota, or larger cells."
      - alert: MeitnerApiErrors
        expr: |
          sum(rate(meitner_api_requests_total{code=~"500|503"}[5m])) / sum(rate(meitner_api_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The console's API is failing
          description: "{{ $value | humanizePercentage }} of requests get 500 or 503. The log has the causes, as `cannot serve a request`."
      - alert: MeitnerCellsFailing
        expr: |
          sum(increase(meitner_cell_failures_total[15m])) > 5
          and sum(increase(meitner_cell_failures_total[15m])) > sum(increase(meitner_cell_start_duration_seconds_count[15m])) / 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Cells do not start, or die
          description: The leading controller's log names the tenants and the causes.
      - alert: MeitnerCellsStartSlowly
        expr: histogram_quantile(0.5, sum by (le) (rate(meitner_cell_start_duration_seconds_bucket[15m]))) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most cells take over 10 s to start
          description: First calls wait that long. The nodes may be full, or slow to pull images.
      - alert: MeitnerTenantsFailed
        expr: sum(meitner_tenants{phase="failed"} and on (job, instance) meitner_leader == 1) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Tenants cannot be set up
          description: "{{ $value }} in the phase `failed`. Each one's record has the reason."
      - alert: MeitnerBuildsWaiting
        expr: sum(meitner_builds_waiting) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Builds have been queueing for 20 minutes
          description: Let more tenants build at once.
      - alert: MeitnerTicksMissed
        expr: sum(increase(meitner_schedule_ticks_total{outcome="missed"}[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: Schedules have missed ticks
          description: The platform was away, or a function ran for over 2 minutes past its next tick.
      - alert: MeitnerLedgerFailing
        expr: sum(rate(meitner_ledger_failures_total[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The console cannot use its ledger
          description: API tokens, schedules, logs and usage depend on it. Check the database, or the volume's free space.
      - alert: MeitnerDataSetAside
        expr: max(meitner_tenants_set_aside) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Tenants' data has no objects, and will be deleted
          description: "`meitner tenant aside` says whose it is, and until when it is kept. Restore the objects, or discard it."
      - alert: MeitnerLogLinesDropped
        expr: |
          sum(rate(meitner_log_lines_dropped_total[5m]))
          / (sum(rate(meitner_log_lines_total[5m])) + sum(rate(meitner_log_lines_dropped_total[5m]))) > 0.1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Functions' log lines are being dropped
          description: "{{ $value | humanizePercentage }} of lines are not kept. They come faster than the console can store them."
      - alert: MeitnerUsageWebhookBehind
        expr: max(meitner_usage_webhook_backlog) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Usage does not reach the billing system
          description: "{{ $value }} rows of usage are undelivered. The console's log has the cause."
      - alert: MeitnerSeriesLeftOut
        expr: max by (of) (meitner_series_left_out) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Some metrics of {{ $labels.of }} are left out
          description: They are over the limit on series. The platform's totals still count everything.
      - alert: MeitnerSpansLost
        expr: sum(rate(meitner_span_export_failures_total[5m])) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Spans do not reach the collector
          description: It must take OTLP over HTTP, usually on port 4318. The log has the cause.
      - alert: MeitnerDescriptorsLow
        expr: process_open_fds / process_max_fds > 0.8 and on (job, instance) meitner_process
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is running out of file descriptors"
          description: At the limit it accepts no connections. Raise the hard limit, or add replicas.
