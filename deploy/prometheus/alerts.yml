# Every replica of the API reports the same stored values, so these take the maximum and never the sum.
groups:
  - name: iselwatch-regressions
    rules:
      # Both metrics give a fault the same labels, so one alert holds from its first night to its last.
      - alert: IselwatchNewFailures
        expr: |
          max by (corpus, branch, selector, version, baseline) (iselwatch_open_regressions) > 0
          or max by (corpus, branch, selector, version, baseline) (iselwatch_new_failures) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.version }} fails on {{ $value }} functions of {{ $labels.corpus }} that {{ $labels.baseline }} selected"

      - alert: IselwatchNewSignatures
        expr: max by (corpus, branch, selector, version, target) (iselwatch_new_signatures) > 0
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.version }} fails in {{ $value }} new ways on {{ $labels.target }}"

  - name: iselwatch-service
    rules:
      # A long queue that shrinks is only busy.
      - alert: IselwatchQueueStalled
        expr: |
          max by (engine) (iselwatch_queue_age_seconds) > 900
          and max by (engine) (resets(iselwatch_queue_depth[15m])) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The queue of {{ $labels.engine }} has not shrunk for 15 minutes"

      - alert: IselwatchNoWorkers
        expr: max(iselwatch_workers) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No worker is alive

      - alert: IselwatchLostShards
        expr: max(iselwatch_lost_shards) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} shards were given up; `iselwatch retry RUN` selects them again"

      - alert: IselwatchDatabaseDown
        expr: iselwatch_database_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot reach its database"

      - alert: IselwatchDown
        expr: up{job="iselwatch"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} does not answer, or refuses Prometheus's token"
