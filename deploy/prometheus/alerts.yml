# docs/operations.md says what to do about each alert. alerts.test.yml shows when each fires.
groups:
  - name: streamproc
    rules:
      - alert: StreamprocAbsent
        expr: absent(up{job="streamproc"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker answers.

      - alert: StreamprocWorkerDown
        expr: up{job="streamproc"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: StreamprocWorkerRestarting
        expr: changes(process_start_time_seconds{job="streamproc"}[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting."

      - alert: StreamprocNotReady
        expr: streamproc_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The answers of {{ $labels.instance }} are not current."

      - alert: StreamprocLagging
        expr: >-
          sum by (job) (streamproc_lag_events)
          > 60 * sum by (job) (rate(streamproc_events_total[5m]))
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: More than a minute's work is waiting.

      - alert: StreamprocNoEvents
        expr: sum by (job) (rate(streamproc_events_total[15m])) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No event has been accepted for half an hour.

      - alert: StreamprocManyRejects
        expr: >-
          sum by (job, reason) (rate(streamproc_rejects_total[10m]))
          > on (job) group_left 0.01 * sum by (job) (rate(streamproc_events_total[10m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 1 record in 100 is rejected as {{ $labels.reason }}."

      - alert: StreamprocPublishingLate
        expr: >-
          rate(streamproc_publish_delay_seconds_sum[10m]) / rate(streamproc_publish_delay_seconds_count[10m])
          > 3 * streamproc_publish_every_seconds + 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} publishes estimates late."

      - alert: StreamprocStoreFailing
        expr: increase(streamproc_store_errors_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} failed to write its state."

      - alert: StreamprocErasureOverdue
        expr: streamproc_erasure_pending_seconds > streamproc_erase_within_seconds
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} still stores an erased user's rows."

      - alert: StreamprocNearUserLimit
        expr: streamproc_users > 0.9 * streamproc_max_users
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} will soon refuse new users."

      - alert: StreamprocOverMemoryLimit
        expr: process_resident_memory_bytes > 1.25 * streamproc_memory_limit_bytes
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Evicting no longer keeps {{ $labels.instance }} within its memory limit."

      # Chance alone gives an error of up to about 0.015 in 10,000 forecasts.
      - alert: StreamprocMiscalibrated
        expr: >-
          streamproc:calibration_error:6h > 0.1
          and sum by (job, task) (increase(streamproc_forecasts_total[6h])) > 10000
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The confidence of {{ $labels.task }} is over 10 points from its accuracy."

  - name: streamproc-records
    rules:
      - record: streamproc:calibration_error:6h
        expr: >-
          sum by (job, task) (abs(
            sum by (job, task, bin) (rate(streamproc_forecast_hits_total[6h]))
            - sum by (job, task, bin) (rate(streamproc_forecast_confidence_total[6h]))
          )) / sum by (job, task) (rate(streamproc_forecasts_total[6h]))
