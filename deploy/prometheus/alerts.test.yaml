# promtool test rules deploy/prometheus/alerts.test.yaml
#
# Each check lists every alert that fires, so it also shows the rest quiet.
rule_files: [alerts.yaml]

tests:
  - name: a healthy pool, with a few slow, failed, cancelled and caller-run tasks
    interval: 1m
    input_series:
      - &running { series: 'executor_state{name="mail", state="running"}', values: 1x30 }
      - { series: 'executor_state{name="mail", state="paused"}', values: 0x30 }
      - { series: 'executor_utilization_ratio{name="mail"}', values: 0.6x30 }
      - { series: 'executor_diagnosis{name="mail", cause="healthy"}', values: 1x9 0x1 1x18 }
      - { series: 'executor_diagnosis{name="mail", cause="too_few_threads"}', values: 0x9 1x1 0x18 }
      - { series: 'executor_queued_tasks{name="mail"}', values: 3x30 }
      - { series: 'executor_queue_oldest_seconds{name="mail"}', values: 0.2x30 }
      - { series: 'executor_longest_running_seconds{name="mail"}', values: 45x30 }
      - { series: 'executor_blocked_submitters{name="mail"}', values: 0x30 }
      - { series: 'executor_stuck_tasks{name="mail"}', values: 0x30 }
      - { series: 'executor_accepted_tasks_total{name="mail"}', values: 0+1000x30 }
      - { series: 'executor_completed_tasks_total{name="mail"}', values: 0+990x30 }
      - { series: 'executor_rejected_tasks_total{name="mail", policy="abort", reason="saturated"}', values: 7x30 }
      - { series: 'executor_rejected_tasks_total{name="mail", policy="caller_runs", reason="saturated"}', values: 0+10x30 }
      - { series: 'executor_dropped_tasks_total{name="mail", reason="cancelled"}', values: 0+10x30 }
      - { series: 'executor_cancelled_running_tasks_total{name="mail"}', values: 0+10x30 }
      - { series: 'executor_dropped_tasks_total{name="mail", reason="shutdown"}', values: 0x30 }
      - { series: 'executor_failed_tasks_total{name="mail", cause="error"}', values: 0+10x30 }
      - { series: 'executor_abandoned_tasks_total{name="mail"}', values: 0x30 }
      - { series: 'executor_spawn_failures_total{name="mail"}', values: 0x30 }
      - { series: 'executor_config_reloads_total{name="mail", result="success"}', values: 0+1x30 }
      - { series: 'executor_config_reloads_total{name="mail", result="failure"}', values: 0x30 }
      - { series: 'executor_queue_wait_seconds_bucket{name="mail", task="send", le="1"}', values: 0+985x30 }
      - { series: 'executor_queue_wait_seconds_bucket{name="mail", task="send", le="2.5"}', values: 0+990x30 }
      - { series: 'executor_queue_wait_seconds_bucket{name="mail", task="send", le="+Inf"}', values: 0+990x30 }
      - { series: 'executor_queue_wait_seconds_count{name="mail", task="send"}', values: 0+990x30 }
    promql_expr_test:
      - { expr: &ever 'count_over_time(ALERTS[30m])', eval_time: 30m, exp_samples: [] }

  - name: an idle pool
    interval: 1m
    input_series:
      - *running
      - { series: 'executor_state{name="mail", state="paused"}', values: 0x30 }
      - { series: 'executor_utilization_ratio{name="mail"}', values: 0x30 }
      - { series: 'executor_queued_tasks{name="mail"}', values: 0x30 }
      - { series: 'executor_queue_oldest_seconds{name="mail"}', values: 0x30 }
      - { series: 'executor_longest_running_seconds{name="mail"}', values: 0x30 }
      - { series: 'executor_blocked_submitters{name="mail"}', values: 0x30 }
      - { series: 'executor_stuck_tasks{name="mail"}', values: 0x30 }
      - { series: 'executor_accepted_tasks_total{name="mail"}', values: 0x30 }
      - { series: 'executor_completed_tasks_total{name="mail"}', values: 0x30 }
      - { series: 'executor_rejected_tasks_total{name="mail", policy="abort", reason="saturated"}', values: 7x30 }
      - { series: 'executor_rejected_tasks_total{name="mail", policy="caller_runs", reason="saturated"}', values: 0x30 }
      - { series: 'executor_dropped_tasks_total{name="mail", reason="cancelled"}', values: 0x30 }
      - { series: 'executor_dropped_tasks_total{name="mail", reason="shutdown"}', values: 0x30 }
      - { series: 'executor_failed_tasks_total{name="mail", cause="error"}', values: 0x30 }
      - { series: 'executor_abandoned_tasks_total{name="mail"}', values: 0x30 }
      - { series: 'executor_spawn_failures_total{name="mail"}', values: 0x30 }
      - { series: 'executor_config_reloads_total{name="mail", result="success"}', values: 0x30 }
      - { series: 'executor_config_reloads_total{name="mail", result="failure"}', values: 0x30 }
      - { series: 'executor_queue_wait_seconds_bucket{name="mail", task="send", le="1"}', values: 0x30 }
      - { series: 'executor_queue_wait_seconds_bucket{name="mail", task="send", le="2.5"}', values: 0x30 }
      - { series: 'executor_queue_wait_seconds_bucket{name="mail", task="send", le="+Inf"}', values: 0x30 }
      - { series: 'executor_queue_wait_seconds_count{name="mail", task="send"}', values: 0x30 }
    promql_expr_test:
      - { expr: *ever, eval_time: 30m, exp_samples: [] }

  - name: an idle pool whose summary keeps an old value
    interval: 1m
    input_series:
      - *running
      - { series: 'executor_queue_wait_seconds{name="mail", task="send", quantile="0.99"}', values: 9x30 }
      - { series: 'executor_queue_wait_seconds_count{name="mail", task="send"}', values: 50x30 }
    promql_expr_test:
      - { expr: *ever, eval_time: 30m, exp_samples: [] }

  - name: every thread is busy
    interval: 1m
    input_series:
      - *running
      - { series: 'executor_utilization_ratio{name="mail"}', values: 0.97x30 }
    promql_expr_test:
      - { expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 9m, exp_samples: [] }
      - { expr: *firing, eval_time: 11m, exp_samples: [{ labels: '{alertname="CrewpoolSaturated"}', value: 1 }] }

  - name: a cause that lasts has an alert, and the alert on its symptom names it
    interval: 1m
    input_series:
      - { series: 'executor_state{name="mail", job="shop", instance="a", state="running"}', values: 1x30 }
      - { series: 'executor_utilization_ratio{name="mail", job="shop", instance="a"}', values: 1x30 }
      - { series: 'executor_diagnosis{name="mail", job="shop", instance="a", cause="healthy"}', values: 0x5 1 0x23 }
      - { series: 'executor_diagnosis{name="mail", job="shop", instance="a", cause="contended"}', values: 1x5 0 1x23 }
      - { series: 'executor_diagnosis{name="mail", job="shop", instance="b", cause="healthy"}', values: 1x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 9m, exp_samples: [] }
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - { labels: '{alertname="CrewpoolHeldUp"}', value: 1 }
          - { labels: '{alertname="CrewpoolSaturated"}', value: 1 }
    alert_rule_test:
      - alertname: CrewpoolHeldUp
        eval_time: 11m
        exp_alerts:
          - exp_labels: { name: mail, job: shop, instance: a, cause: contended, severity: warning }
            exp_annotations:
              summary: A thread pool has found what holds its tasks up.
              description: Pool mail on a has been contended for 10 minutes. Its status page and log give the evidence and the next step.
              runbook: docs/runbooks.md#crewpoolheldup
      - alertname: CrewpoolSaturated
        eval_time: 11m
        exp_alerts:
          - exp_labels: { name: mail, job: shop, instance: a, severity: warning }
            exp_annotations:
              summary: A thread pool has no room to spare.
              description: Pool mail on a has been busy or full for 10 minutes. Its diagnosis is contended.
              runbook: docs/runbooks.md#crewpoolsaturated

  - name: submitters keep finding the pool full
    interval: 1m
    input_series:
      - *running
      - { series: 'executor_accepted_tasks_total{name="mail"}', values: 0+1000x30 }
      - { series: 'executor_rejected_tasks_total{name="mail", policy="block", reason="saturated"}', values: 0+100x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 12m, exp_samples: [{ labels: '{alertname="CrewpoolSaturated"}', value: 1 }] }

  - name: submitters keep finding their group's share full
    interval: 1m
    input_series:
      - *running
      - { series: 'executor_accepted_tasks_total{name="mail"}', values: 0+1000x30 }
      - { series: 'executor_rejected_tasks_total{name="mail", policy="block", reason="group_limit"}', values: 0+100x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 12m, exp_samples: [{ labels: '{alertname="CrewpoolSaturated"}', value: 1 }] }

  - name: one task in a thousand waits long, and the histogram of the others is thinned
    interval: 1m
    input_series:
      - *running
      - { series: 'executor_task_completions_total{name="mail", task="quick"}', values: 0+99900x30 }
      - { series: 'executor_queue_wait_seconds_count{name="mail", task="quick"}', values: 0+900x30 }
      - { series: 'executor_queue_wait_seconds_bucket{name="mail", task="quick", le="0.1"}', values: 0+900x30 }
      - { series: 'executor_queue_wait_seconds_bucket{name="mail", task="quick", le="60"}', values: 0+900x30 }
      - { series: 'executor_queue_wait_seconds_bucket{name="mail", task="quick", le="+Inf"}', values: 0+900x30 }
      - { series: 'executor_task_completions_total{name="mail", task="rare"}', values: 0+100x30 }
      - { series: 'executor_queue_wait_seconds_count{name="mail", task="rare"}', values: 0+100x30 }
      - { series: 'executor_queue_wait_seconds_bucket{name="mail", task="rare", le="0.1"}', values: 0x30 }
      - { series: 'executor_queue_wait_seconds_bucket{name="mail", task="rare", le="60"}', values: 0+100x30 }
      - { series: 'executor_queue_wait_seconds_bucket{name="mail", task="rare", le="+Inf"}', values: 0+100x30 }
    promql_expr_test:
      - { expr: *ever, eval_time: 30m, exp_samples: [] }

  - name: a short burst
    interval: 1m
    input_series:
      - *running
      - { series: 'executor_utilization_ratio{name="mail"}', values: 0.2x5 1x6 0.2x19 }
    promql_expr_test:
      - { expr: *firing, eval_time: 12m, exp_samples: [] }
      - { expr: *firing, eval_time: 20m, exp_samples: [] }

  - name: one task is refused
    interval: 1m
    input_series:
      - *running
      - { series: 'executor_rejected_tasks_total{name="mail", policy="abort", reason="key_limit"}', values: 0x5 1x25 }
      - { series: 'executor_dropped_tasks_total{name="mail", reason="expired"}', values: 0x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 5m, exp_samples: [] }
      - { expr: *firing, eval_time: 6m, exp_samples: [{ labels: '{alertname="CrewpoolWorkLost"}', value: 1 }] }
      - { expr: *firing, eval_time: 12m, exp_samples: [] }

  - name: an eviction is one loss, and the alert keeps the target's labels
    interval: 1m
    input_series:
      - { series: 'executor_rejected_tasks_total{name="mail", instance="a", namespace="shop", policy="discard_oldest"}', values: 0+120x30 }
      - { series: 'executor_rejected_tasks_total{name="mail", instance="a", namespace="shop", policy="discard"}', values: 0+60x30 }
      - { series: 'executor_dropped_tasks_total{name="mail", instance="a", namespace="shop", reason="evicted"}', values: 0+120x30 }
    alert_rule_test:
      - alertname: CrewpoolWorkLost
        eval_time: 10m
        exp_alerts:
          - exp_labels: { name: mail, instance: a, namespace: shop, severity: warning }
            exp_annotations:
              summary: A thread pool is losing tasks.
              description: Pool mail on a lost 3 tasks a second over the last 5 minutes.
              runbook: docs/runbooks.md#crewpoolworklost

  - name: slow waits in buckets
    interval: 1m
    input_series:
      - *running
      - { series: 'executor_queue_wait_seconds_bucket{name="mail", task="send", le="1"}', values: 0+90x30 }
      - { series: 'executor_queue_wait_seconds_bucket{name="mail", task="send", le="2.5"}', values: 0+100x30 }
      - { series: 'executor_queue_wait_seconds_bucket{name="mail", task="send", le="+Inf"}', values: 0+100x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 9m, exp_samples: [] }
      - { expr: *firing, eval_time: 12m, exp_samples: [{ labels: '{alertname="CrewpoolSlowQueue"}', value: 1 }] }

  - name: slow waits in a summary
    interval: 1m
    input_series:
      - *running
      - { series: 'executor_queue_wait_seconds{name="mail", task="send", quantile="0.99"}', values: 2x30 }
      - { series: 'executor_queue_wait_seconds_count{name="mail", task="send"}', values: 0+100x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 12m, exp_samples: [{ labels: '{alertname="CrewpoolSlowQueue"}', value: 1 }] }

  - name: the queue ages and nothing finishes
    interval: 1m
    input_series:
      - *running
      - { series: 'executor_queue_oldest_seconds{name="mail"}', values: 0x5 60+60x25 }
      - { series: 'executor_completed_tasks_total{name="mail"}', values: 0+100x5 500x25 }
    promql_expr_test:
      - { expr: *firing, eval_time: 6m, exp_samples: [] }
      - { expr: *firing, eval_time: 8m, exp_samples: [{ labels: '{alertname="CrewpoolStalled"}', value: 1 }] }

  - name: a pool with no queue hangs
    interval: 1m
    input_series:
      - *running
      - { series: 'executor_queue_oldest_seconds{name="mail"}', values: 0x30 }
      - { series: 'executor_longest_running_seconds{name="mail"}', values: 0+60x30 }
      - { series: 'executor_blocked_submitters{name="mail"}', values: 2x30 }
      - { series: 'executor_completed_tasks_total{name="mail"}', values: 500x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 4m, exp_samples: [{ labels: '{alertname="CrewpoolStalled"}', value: 1 }] }

  - name: a long task with nothing behind it
    interval: 1m
    input_series:
      - *running
      - { series: 'executor_queue_oldest_seconds{name="mail"}', values: 0x30 }
      - { series: 'executor_longest_running_seconds{name="mail"}', values: 0+60x30 }
      - { series: 'executor_blocked_submitters{name="mail"}', values: 0x30 }
      - { series: 'executor_completed_tasks_total{name="mail"}', values: 500x30 }
    promql_expr_test:
      - { expr: *ever, eval_time: 30m, exp_samples: [] }

  - name: a paused pool is neither stalled nor slow, but may be forgotten
    interval: 1m
    input_series:
      - { series: 'executor_state{name="mail", state="paused"}', values: 1x30 }
      - { series: 'executor_queued_tasks{name="mail"}', values: 5x30 }
      - { series: 'executor_queue_oldest_seconds{name="mail"}', values: 0+60x30 }
      - { series: 'executor_completed_tasks_total{name="mail"}', values: 500x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 14m, exp_samples: [] }
      - { expr: *firing, eval_time: 16m, exp_samples: [{ labels: '{alertname="CrewpoolLeftPaused"}', value: 1 }] }

  - name: a task is stuck
    interval: 1m
    input_series:
      - *running
      - { series: 'executor_stuck_tasks{name="mail"}', values: 0x5 1x5 0x19 }
    promql_expr_test:
      - { expr: *firing, eval_time: 5m, exp_samples: [] }
      - { expr: *firing, eval_time: 8m, exp_samples: [{ labels: '{alertname="CrewpoolStuckTask"}', value: 1 }] }
      - { expr: *firing, eval_time: 13m, exp_samples: [] }

  - name: a tenth of the tasks fail
    interval: 1m
    input_series:
      - *running
      - { series: 'executor_completed_tasks_total{name="mail"}', values: 0+100x30 }
      - { series: 'executor_rejected_tasks_total{name="mail", policy="caller_runs"}', values: 0x30 }
      - { series: 'executor_failed_tasks_total{name="mail", cause="panic"}', values: 0+4x30 }
      - { series: 'executor_failed_tasks_total{name="mail", cause="error"}', values: 0+6x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 9m, exp_samples: [] }
      - { expr: *firing, eval_time: 12m, exp_samples: [{ labels: '{alertname="CrewpoolTasksFailing"}', value: 1 }] }

  - name: one item of a batch in a thousand fails
    interval: 1m
    input_series:
      - *running
      - { series: 'executor_completed_tasks_total{name="mail"}', values: 0+1000x30 }
      - { series: 'executor_shared_items_total{name="mail"}', values: 0+99000x30 }
      - { series: 'executor_rejected_tasks_total{name="mail", policy="caller_runs"}', values: 0x30 }
      - { series: 'executor_failed_tasks_total{name="mail", cause="error"}', values: 0+100x30 }
    promql_expr_test:
      - { expr: *ever, eval_time: 30m, exp_samples: [] }

  - name: a tenth of the tasks fail, each after twenty retries
    interval: 1m
    input_series:
      - *running
      - { series: 'executor_completed_tasks_total{name="mail"}', values: 0+300x30 }
      - { series: 'executor_task_retries_total{name="mail", task="send"}', values: 0+200x30 }
      - { series: 'executor_rejected_tasks_total{name="mail", policy="caller_runs"}', values: 0x30 }
      - { series: 'executor_failed_tasks_total{name="mail", cause="error"}', values: 0+10x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - { labels: '{alertname="CrewpoolManyRetries"}', value: 1 }
          - { labels: '{alertname="CrewpoolTasksFailing"}', value: 1 }

  - name: a thread cannot be started
    interval: 1m
    input_series:
      - *running
      - { series: 'executor_spawn_failures_total{name="mail"}', values: 0x5 1x25 }
    promql_expr_test:
      - { expr: *firing, eval_time: 5m, exp_samples: [] }
      - { expr: *firing, eval_time: 6m, exp_samples: [{ labels: '{alertname="CrewpoolSpawnFailures"}', value: 1 }] }
      - { expr: *firing, eval_time: 25m, exp_samples: [] }

  - name: threads could not be started before the first scrape
    interval: 1m
    input_series:
      - { series: 'executor_spawn_failures_total{name="mail"}', values: _x5 3x25 }
    promql_expr_test:
      - { expr: *firing, eval_time: 6m, exp_samples: [{ labels: '{alertname="CrewpoolSpawnFailures"}', value: 1 }] }
      - { expr: *firing, eval_time: 25m, exp_samples: [] }

  - name: a failed scrape does not make an old spawn failure new
    interval: 1m
    input_series:
      - { series: 'executor_spawn_failures_total{name="mail"}', values: 3x19 stale 3x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 35m, exp_samples: [] }

  - name: a reload fails, and a close gives up, before the first scrape
    interval: 1m
    input_series:
      - { series: 'executor_config_reloads_total{name="mail", result="failure"}', values: _x5 1x25 }
      - { series: 'executor_abandoned_tasks_total{name="mail"}', values: _x5 1x25 }
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - { labels: '{alertname="CrewpoolAbandonedAtShutdown"}', value: 1 }
          - { labels: '{alertname="CrewpoolReloadFailed"}', value: 1 }

  - name: callers time out, some while their task waits and some while it runs
    interval: 1m
    input_series:
      - *running
      - { series: 'executor_accepted_tasks_total{name="mail"}', values: 0+1000x30 }
      - { series: 'executor_dropped_tasks_total{name="mail", reason="cancelled"}', values: 0+200x30 }
      - { series: 'executor_cancelled_running_tasks_total{name="mail"}', values: 0+200x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 9m, exp_samples: [] }
      - { expr: *firing, eval_time: 12m, exp_samples: [{ labels: '{alertname="CrewpoolCallersGiveUp"}', value: 1 }] }

  - name: a reload fails
    interval: 1m
    input_series:
      - *running
      - { series: 'executor_config_reloads_total{name="mail", result="failure"}', values: 0x5 1x25 }
    promql_expr_test:
      - { expr: *firing, eval_time: 5m, exp_samples: [] }
      - { expr: *firing, eval_time: 6m, exp_samples: [{ labels: '{alertname="CrewpoolReloadFailed"}', value: 1 }] }

  - name: close gives up on a task, and the process exits after one more scrape
    interval: 1m
    input_series:
      - { series: 'executor_abandoned_tasks_total{name="mail"}', values: 0x5 1 stale }
      - { series: 'executor_dropped_tasks_total{name="mail", reason="shutdown"}', values: 0x6 stale }
    promql_expr_test:
      - { expr: *firing, eval_time: 5m, exp_samples: [] }
      - { expr: *firing, eval_time: 10m, exp_samples: [{ labels: '{alertname="CrewpoolAbandonedAtShutdown"}', value: 1 }] }

  - name: close hands back queued tasks
    interval: 1m
    input_series:
      - { series: 'executor_abandoned_tasks_total{name="mail"}', values: 0x6 stale }
      - { series: 'executor_dropped_tasks_total{name="mail", reason="shutdown"}', values: 0x5 20 stale }
    promql_expr_test:
      - { expr: *firing, eval_time: 10m, exp_samples: [{ labels: '{alertname="CrewpoolAbandonedAtShutdown"}', value: 1 }] }

  - name: delayed tasks are overdue for a moment, and later for long
    interval: 1m
    input_series:
      - *running
      - { series: 'executor_delayed_tasks{name="mail"}', values: 9000x30 }
      - { series: 'executor_overdue_tasks{name="mail"}', values: 50x4 0x5 50x19 }
    promql_expr_test:
      - { expr: *firing, eval_time: 15m, exp_samples: [] }
      - { expr: *firing, eval_time: 22m, exp_samples: [{ labels: '{alertname="CrewpoolOverdueTasks"}', value: 1 }] }

  - name: a schedule fails twice and recovers, and later stops succeeding
    interval: 1m
    input_series:
      - *running
      - { series: 'executor_schedules{name="mail"}', values: 3x30 }
      - { series: 'executor_failing_schedules{name="mail"}', values: 0 1 1 0x6 1x19 }
    promql_expr_test:
      - { expr: *firing, eval_time: 15m, exp_samples: [] }
      - { expr: *firing, eval_time: 21m, exp_samples: [{ labels: '{alertname="CrewpoolScheduleFailing"}', value: 1 }] }

  - name: a few attempts are retried, and later half of them, though every task succeeds in the end
    interval: 1m
    input_series:
      - *running
      - { series: 'executor_completed_tasks_total{name="mail"}', values: 0+1000x30 }
      - { series: 'executor_task_retries_total{name="mail", task="send"}', values: 0+50x14 750+500x15 }
    promql_expr_test:
      - { expr: *firing, eval_time: 20m, exp_samples: [] }
      - { expr: *firing, eval_time: 30m, exp_samples: [{ labels: '{alertname="CrewpoolManyRetries"}', value: 1 }] }
