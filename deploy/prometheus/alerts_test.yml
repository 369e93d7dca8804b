# promtool test rules alerts_test.yml
rule_files:
  - alerts.yml
evaluation_interval: 1m

tests:
  - name: two replicas give one alert for new failures, and a clean comparison gives none
    interval: 1m
    input_series:
      - series: iselwatch_new_failures{instance="a", corpus="nightly", selector="llc", version="22", baseline="19"}
        values: 0 0 7 7
      - series: iselwatch_new_failures{instance="b", corpus="nightly", selector="llc", version="22", baseline="19"}
        values: 0 0 7 7
      - series: iselwatch_new_signatures{corpus="nightly", selector="llc", version="22", target="aarch64"}
        values: 0 0 2 2
    alert_rule_test:
      - {eval_time: 1m, alertname: IselwatchNewFailures}
      - {eval_time: 1m, alertname: IselwatchNewSignatures}
      - eval_time: 3m
        alertname: IselwatchNewFailures
        exp_alerts:
          - exp_labels: {severity: warning, corpus: nightly, selector: llc, version: "22", baseline: "19"}
            exp_annotations: {summary: 22 fails on 7 functions of nightly that 19 selected}
      - eval_time: 3m
        alertname: IselwatchNewSignatures
        exp_alerts:
          - exp_labels: {severity: info, corpus: nightly, selector: llc, version: "22", target: aarch64}
            exp_annotations: {summary: 22 fails in 2 new ways on aarch64}

  - name: the alert holds when later versions are compared, until the regression is closed
    interval: 10m
    input_series:
      - series: iselwatch_new_failures{corpus="nightly", selector="llc", version="n2", baseline="n1"}
        values: 3 stale
      - series: iselwatch_new_failures{corpus="nightly", selector="llc", version="n3", baseline="n2"}
        values: _ 0 0
      - series: iselwatch_open_regressions{corpus="nightly", selector="llc", version="n2", baseline="n1"}
        values: 3 3 stale
    alert_rule_test:
      - eval_time: 1m
        alertname: IselwatchNewFailures
        exp_alerts: &broken
          - exp_labels: {severity: warning, corpus: nightly, selector: llc, version: n2, baseline: n1}
            exp_annotations: {summary: n2 fails on 3 functions of nightly that n1 selected}
      - {eval_time: 11m, alertname: IselwatchNewFailures, exp_alerts: *broken}
      - {eval_time: 21m, alertname: IselwatchNewFailures}

  - name: a queue that stands still or only grows is stalled, and one that shrinks is not
    interval: 1m
    input_series:
      - {series: 'iselwatch_queue_depth{engine="stuck"}', values: 40+1x30}
      - {series: 'iselwatch_queue_age_seconds{engine="stuck"}', values: 0+60x30}
      - {series: 'iselwatch_queue_depth{engine="busy"}', values: 4000-50x30}
      - {series: 'iselwatch_queue_age_seconds{engine="busy"}', values: 0+60x30}
      - {series: 'iselwatch_queue_depth{engine="idle"}', values: 0x30}
      - {series: 'iselwatch_queue_age_seconds{engine="idle"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 18m, alertname: IselwatchQueueStalled}
      - eval_time: 25m
        alertname: IselwatchQueueStalled
        exp_alerts:
          - exp_labels: {severity: critical, engine: stuck}
            exp_annotations: {summary: The queue of stuck has not shrunk for 15 minutes}

  - name: a restart of the workers is no alert, but their absence is
    interval: 1m
    input_series:
      - {series: iselwatch_workers, values: 2 0 0 2 0x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: IselwatchNoWorkers}
      - eval_time: 10m
        alertname: IselwatchNoWorkers
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No worker is alive}

  - name: lost shards alert until they are retried
    interval: 1m
    input_series:
      - {series: iselwatch_lost_shards, values: 0 3 3 0}
    alert_rule_test:
      - eval_time: 2m
        alertname: IselwatchLostShards
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "3 shards were given up; `iselwatch retry RUN` selects them again"}
      - {eval_time: 3m, alertname: IselwatchLostShards}

  - name: an outage of the database is told from one of the API
    interval: 1m
    input_series:
      - {series: 'iselwatch_database_up{instance="a"}', values: 1 0x5}
      - {series: 'up{job="iselwatch", instance="a"}', values: 1x6}
      - {series: 'up{job="iselwatch", instance="b"}', values: 1 0x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: IselwatchDatabaseDown}
      - eval_time: 4m
        alertname: IselwatchDatabaseDown
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: a cannot reach its database}
      - eval_time: 4m
        alertname: IselwatchDown
        exp_alerts:
          - exp_labels: {severity: critical, job: iselwatch, instance: b}
            exp_annotations: {summary: "b does not answer, or refuses Prometheus's token"}
