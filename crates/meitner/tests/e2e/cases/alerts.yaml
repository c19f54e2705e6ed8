# For `promtool test rules`. Each case is the three healthy roles with one thing added or taken away, and names all that fires.
rule_files: [../../../../../charts/meitner/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a busy platform with tenants' own errors, and a passing hiccup of each kind
    interval: 1m
    input_series:
      - &router {series: 'meitner_process{role="router",instance="r"}', values: 1x60}
      - &console {series: 'meitner_process{role="console",instance="c"}', values: 1x60}
      - &leader {series: 'meitner_leader{instance="l"}', values: 1x60}
      - &calls {series: 'meitner_calls_total{code="2xx"}', values: 0+600x60}
      - &requests {series: 'meitner_api_requests_total{code="200"}', values: 0+60x60}
      - &starts {series: meitner_cell_start_duration_seconds_count, values: 0+2x60}
      - &lines {series: meitner_log_lines_total, values: 0+600x60}
      - {series: 'meitner_calls_total{code="5xx"}', values: 0+300x60}
      - {series: 'meitner_call_failures_total{kind="crash"}', values: 0+290x60}
      - {series: 'meitner_call_failures_total{kind="unavailable"}', values: 0x20 500x40}
      - {series: 'meitner_api_requests_total{code="502"}', values: 0+60x60}
      - {series: 'meitner_api_requests_total{code="503"}', values: 0x20 100x40}
      - {series: meitner_cell_failures_total, values: 0+0.5x60}
      - {series: 'meitner_cell_start_duration_seconds_bucket{le="2.5"}', values: 0+2x60}
      - {series: 'meitner_cell_start_duration_seconds_bucket{le="+Inf"}', values: 0+2x60}
      - {series: 'meitner_tenants{phase="failed",instance="r"}', values: 1x60}
      - {series: 'meitner_tenants{phase="failed",instance="l"}', values: 0x20 1x5 0x35}
      - {series: 'meitner_builds_total{outcome="failed"}', values: 0+1x60}
      - {series: meitner_builds_waiting, values: 0x20 3x10 0x30}
      - {series: 'meitner_schedule_ticks_total{outcome="failed"}', values: 0+1x60}
      - {series: meitner_ledger_failures_total, values: 0x20 3x40}
      - {series: meitner_log_lines_dropped_total, values: 0+6x60}
      - {series: meitner_usage_webhook_backlog, values: 0x20 2+2x10 0x30}
      - {series: 'process_open_fds{instance="another program"}', values: 99x60}
      - {series: 'process_max_fds{instance="another program"}', values: 100x60}
    promql_expr_test:
      - &firing
        expr: group by (alertname) (last_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 50m
        exp_samples: []
  - interval: 1m
    input_series:
      - *console
      - *leader
    promql_expr_test: [{<<: *firing, exp_samples: [{labels: '{alertname="MeitnerRouterDown"}', value: 1}]}]
  - interval: 1m
    input_series:
      - *router
      - *leader
    promql_expr_test: [{<<: *firing, exp_samples: [{labels: '{alertname="MeitnerConsoleDown"}', value: 1}]}]
  - interval: 1m
    input_series:
      - *router
      - *console
      - {series: 'meitner_leader{instance="l"}', values: 0x60}
    promql_expr_test: [{<<: *firing, exp_samples: [{labels: '{alertname="MeitnerNoLeader"}', value: 1}]}]
  - interval: 1m
    input_series:
      - *router
      - *console
      - *leader
      - *calls
      - {series: 'meitner_call_failures_total{kind="unavailable"}', values: 0+60x60}
    promql_expr_test: [{<<: *firing, exp_samples: [{labels: '{alertname="MeitnerCallsUnavailable"}', value: 1}]}]
  - interval: 1m
    input_series:
      - *router
      - *console
      - *leader
      - *calls
      - {series: 'meitner_call_failures_total{kind="overloaded"}', values: 0+60x60}
    promql_expr_test: [{<<: *firing, exp_samples: [{labels: '{alertname="MeitnerCallsOverloaded"}', value: 1}]}]
  - interval: 1m
    input_series:
      - *router
      - *console
      - *leader
      - *requests
      - {series: 'meitner_api_requests_total{code="503"}', values: 0+6x60}
    promql_expr_test: [{<<: *firing, exp_samples: [{labels: '{alertname="MeitnerApiErrors"}', value: 1}]}]
  - interval: 1m
    input_series:
      - *router
      - *console
      - *leader
      - *starts
      - {series: meitner_cell_failures_total, values: 0+2x60}
    promql_expr_test: [{<<: *firing, exp_samples: [{labels: '{alertname="MeitnerCellsFailing"}', value: 1}]}]
  - interval: 1m
    input_series:
      - *router
      - *console
      - *leader
      - {series: 'meitner_cell_start_duration_seconds_bucket{le="10.0"}', values: 0+1x60}
      - {series: 'meitner_cell_start_duration_seconds_bucket{le="30.0"}', values: 0+4x60}
      - {series: 'meitner_cell_start_duration_seconds_bucket{le="+Inf"}', values: 0+4x60}
    promql_expr_test: [{<<: *firing, exp_samples: [{labels: '{alertname="MeitnerCellsStartSlowly"}', value: 1}]}]
  - interval: 1m
    input_series:
      - *router
      - *console
      - *leader
      - {series: 'meitner_tenants{phase="failed",instance="l"}', values: 1x60}
    promql_expr_test: [{<<: *firing, exp_samples: [{labels: '{alertname="MeitnerTenantsFailed"}', value: 1}]}]
  - interval: 1m
    input_series:
      - *router
      - *console
      - *leader
      - {series: meitner_builds_waiting, values: 1x60}
    promql_expr_test: [{<<: *firing, exp_samples: [{labels: '{alertname="MeitnerBuildsWaiting"}', value: 1}]}]
  - interval: 1m
    input_series:
      - *router
      - *console
      - *leader
      - {series: 'meitner_schedule_ticks_total{outcome="missed"}', values: 0x20 1x40}
    promql_expr_test: [{<<: *firing, exp_samples: [{labels: '{alertname="MeitnerTicksMissed"}', value: 1}]}]
  - interval: 1m
    input_series:
      - *router
      - *console
      - *leader
      - {series: meitner_ledger_failures_total, values: 0+1x60}
    promql_expr_test: [{<<: *firing, exp_samples: [{labels: '{alertname="MeitnerLedgerFailing"}', value: 1}]}]
  - interval: 1m
    input_series:
      - *router
      - *console
      - *leader
      - {series: meitner_tenants_set_aside, values: 1x60}
    promql_expr_test: [{<<: *firing, exp_samples: [{labels: '{alertname="MeitnerDataSetAside"}', value: 1}]}]
  - interval: 1m
    input_series:
      - *router
      - *console
      - *leader
      - *lines
      - {series: meitner_log_lines_dropped_total, values: 0+600x60}
    promql_expr_test: [{<<: *firing, exp_samples: [{labels: '{alertname="MeitnerLogLinesDropped"}', value: 1}]}]
  - interval: 1m
    input_series:
      - *router
      - *console
      - *leader
      - {series: meitner_usage_webhook_backlog, values: 0+1x60}
    promql_expr_test: [{<<: *firing, exp_samples: [{labels: '{alertname="MeitnerUsageWebhookBehind"}', value: 1}]}]
  - interval: 1m
    input_series:
      - *router
      - *console
      - *leader
      - {series: 'meitner_series_left_out{of="functions"}', values: 13x60}
    promql_expr_test: [{<<: *firing, exp_samples: [{labels: '{alertname="MeitnerSeriesLeftOut"}', value: 1}]}]
  - interval: 1m
    input_series:
      - *router
      - *console
      - *leader
      - {series: meitner_span_export_failures_total, values: 0+12x60}
    promql_expr_test: [{<<: *firing, exp_samples: [{labels: '{alertname="MeitnerSpansLost"}', value: 1}]}]
  - interval: 1m
    input_series:
      - *router
      - *console
      - *leader
      - {series: 'process_open_fds{instance="r"}', values: 90x60}
      - {series: 'process_max_fds{instance="r"}', values: 100x60}
    promql_expr_test: [{<<: *firing, exp_samples: [{labels: '{alertname="MeitnerDescriptorsLow"}', value: 1}]}]
