# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]
tests:
  - name: a healthy worker, with one short rebalance
    interval: 1m
    input_series:
      - series: 'up{job="streamproc", instance="w"}'
        values: 1x180
      - series: 'process_start_time_seconds{job="streamproc", instance="w"}'
        values: 5x180
      - series: 'streamproc_ready{job="streamproc", instance="w"}'
        values: 1x60 0x2 1x120
      - series: 'streamproc_lag_events{job="streamproc", instance="w"}'
        values: 500x180
      - series: 'streamproc_events_total{job="streamproc", instance="w"}'
        values: 0+6000x180
      - series: 'streamproc_rejects_total{job="streamproc", instance="w", reason="bad_time"}'
        values: 0+6x180
      - series: 'streamproc_publish_delay_seconds_sum{job="streamproc", instance="w"}'
        values: 0+66x180
      - series: 'streamproc_publish_delay_seconds_count{job="streamproc", instance="w"}'
        values: 0+6x180
      - series: 'streamproc_publish_every_seconds{job="streamproc", instance="w"}'
        values: 10x180
      - series: 'streamproc_store_errors_total{job="streamproc", instance="w"}'
        values: 0x180
      - series: 'streamproc_erasure_pending_seconds{job="streamproc", instance="w"}'
        values: 900x180
      - series: 'streamproc_erase_within_seconds{job="streamproc", instance="w"}'
        values: 3600x180
      - series: 'streamproc_users{job="streamproc", instance="w"}'
        values: 800x180
      - series: 'streamproc_max_users{job="streamproc", instance="w"}'
        values: 1000x180
      - series: 'process_resident_memory_bytes{job="streamproc", instance="w"}'
        values: 1000x180
      - series: 'streamproc_memory_limit_bytes{job="streamproc", instance="w"}'
        values: 1000x180
      - series: 'streamproc_forecasts_total{job="streamproc", instance="w", task="next_cell", bin="0.8"}'
        values: 0+1000x180
      - series: 'streamproc_forecast_hits_total{job="streamproc", instance="w", task="next_cell", bin="0.8"}'
        values: 0+730x180
      - series: 'streamproc_forecast_confidence_total{job="streamproc", instance="w", task="next_cell", bin="0.8"}'
        values: 0+750x180
    promql_expr_test:
      - expr: &fired count by (alertname) (max_over_time(ALERTS{alertstate="firing"}[2h]))
        eval_time: 2h
        exp_samples: []

  - name: the only worker is down
    interval: 1m
    input_series:
      - series: 'up{job="streamproc", instance="w"}'
        values: 0x180
    promql_expr_test:
      - expr: *fired
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="StreamprocAbsent"}', value: 1}
          - {labels: '{alertname="StreamprocWorkerDown"}', value: 1}

  - name: restarts
    interval: 1m
    input_series:
      - series: 'up{job="streamproc", instance="w"}'
        values: 1x180
      - series: 'process_start_time_seconds{job="streamproc", instance="w"}'
        values: 0+60x180
    promql_expr_test:
      - expr: *fired
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="StreamprocWorkerRestarting"}', value: 1}

  - name: not ready
    interval: 1m
    input_series:
      - series: 'up{job="streamproc", instance="w"}'
        values: 1x180
      - series: 'streamproc_ready{job="streamproc", instance="w"}'
        values: 0x180
    promql_expr_test:
      - expr: *fired
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="StreamprocNotReady"}', value: 1}

  - name: intake has stalled
    interval: 1m
    input_series:
      - series: 'up{job="streamproc", instance="w"}'
        values: 1x180
      - series: 'streamproc_lag_events{job="streamproc", instance="w"}'
        values: 0+100x180
      - series: 'streamproc_events_total{job="streamproc", instance="w"}'
        values: 7x180
    promql_expr_test:
      - expr: *fired
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="StreamprocLagging"}', value: 1}
          - {labels: '{alertname="StreamprocNoEvents"}', value: 1}

  - name: rejects
    interval: 1m
    input_series:
      - series: 'up{job="streamproc", instance="w"}'
        values: 1x180
      - series: 'streamproc_events_total{job="streamproc", instance="w"}'
        values: 0+6000x180
      - series: 'streamproc_rejects_total{job="streamproc", instance="w", reason="bad_time"}'
        values: 0+100x180
    promql_expr_test:
      - expr: *fired
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="StreamprocManyRejects"}', value: 1}

  - name: late estimates
    interval: 1m
    input_series:
      - series: 'up{job="streamproc", instance="w"}'
        values: 1x180
      - series: 'streamproc_publish_delay_seconds_sum{job="streamproc", instance="w"}'
        values: 0+60x180
      - series: 'streamproc_publish_delay_seconds_count{job="streamproc", instance="w"}'
        values: 0+1x180
      - series: 'streamproc_publish_every_seconds{job="streamproc", instance="w"}'
        values: 10x180
    promql_expr_test:
      - expr: *fired
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="StreamprocPublishingLate"}', value: 1}

  - name: a failed write
    interval: 1m
    input_series:
      - series: 'up{job="streamproc", instance="w"}'
        values: 1x180
      - series: 'streamproc_store_errors_total{job="streamproc", instance="w"}'
        values: 0x115 1x65
    promql_expr_test:
      - expr: *fired
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="StreamprocStoreFailing"}', value: 1}

  - name: an overdue erasure
    interval: 1m
    input_series:
      - series: 'up{job="streamproc", instance="w"}'
        values: 1x180
      - series: 'streamproc_erasure_pending_seconds{job="streamproc", instance="w"}'
        values: 0+60x180
      - series: 'streamproc_erase_within_seconds{job="streamproc", instance="w"}'
        values: 3600x180
    promql_expr_test:
      - expr: *fired
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="StreamprocErasureOverdue"}', value: 1}

  - name: a full worker
    interval: 1m
    input_series:
      - series: 'up{job="streamproc", instance="w"}'
        values: 1x180
      - series: 'streamproc_users{job="streamproc", instance="w"}'
        values: 950x180
      - series: 'streamproc_max_users{job="streamproc", instance="w"}'
        values: 1000x180
      - series: 'process_resident_memory_bytes{job="streamproc", instance="w"}'
        values: 1400x180
      - series: 'streamproc_memory_limit_bytes{job="streamproc", instance="w"}'
        values: 1000x180
    promql_expr_test:
      - expr: *fired
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="StreamprocNearUserLimit"}', value: 1}
          - {labels: '{alertname="StreamprocOverMemoryLimit"}', value: 1}

  - name: errors of opposite signs do not cancel
    interval: 1m
    input_series:
      - series: 'up{job="streamproc", instance="w"}'
        values: 1x180
      - series: 'streamproc_forecasts_total{job="streamproc", instance="w", task="next_cell", bin="0.3"}'
        values: 0+1000x180
      - series: 'streamproc_forecast_hits_total{job="streamproc", instance="w", task="next_cell", bin="0.3"}'
        values: 0+450x180
      - series: 'streamproc_forecast_confidence_total{job="streamproc", instance="w", task="next_cell", bin="0.3"}'
        values: 0+250x180
      - series: 'streamproc_forecasts_total{job="streamproc", instance="w", task="next_cell", bin="0.8"}'
        values: 0+1000x180
      - series: 'streamproc_forecast_hits_total{job="streamproc", instance="w", task="next_cell", bin="0.8"}'
        values: 0+550x180
      - series: 'streamproc_forecast_confidence_total{job="streamproc", instance="w", task="next_cell", bin="0.8"}'
        values: 0+750x180
    promql_expr_test:
      - expr: *fired
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="StreamprocMiscalibrated"}', value: 1}

  - name: too few forecasts to judge
    interval: 1m
    input_series:
      - series: 'up{job="streamproc", instance="w"}'
        values: 1x180
      - series: 'streamproc_forecasts_total{job="streamproc", instance="w", task="next_cell", bin="0.8"}'
        values: 0+10x180
      - series: 'streamproc_forecast_hits_total{job="streamproc", instance="w", task="next_cell", bin="0.8"}'
        values: 0+2x180
      - series: 'streamproc_forecast_confidence_total{job="streamproc", instance="w", task="next_cell", bin="0.8"}'
        values: 0+7x180
    promql_expr_test:
      - expr: *fired
        eval_time: 2h
        exp_samples: []
