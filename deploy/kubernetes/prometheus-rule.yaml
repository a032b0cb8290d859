# Generated from dashboards/src by `npm run generate`.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: crewpool
spec:
  groups:
    - name: crewpool
      rules:
        - alert: CrewpoolHeldUp
          expr: avg_over_time(executor_diagnosis{cause!~"healthy|stuck|spawn_failing|paused"}[5m]) > 0.5
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: A thread pool has found what holds its tasks up.
            description: Pool {{ $labels.name }} on {{ $labels.instance }} has been {{ $labels.cause }} for 10 minutes.
              Its status page and log give the evidence and the next step.
            runbook: docs/runbooks.md#crewpoolheldup
        - alert: CrewpoolSaturated
          expr: ((avg_over_time(executor_utilization_ratio[5m]) > 0.9 or sum without (policy, reason, cause, result,
            state, task) (rate(executor_rejected_tasks_total{reason=~"saturated|group_limit"}[5m])) > 0.05 *
            rate(executor_accepted_tasks_total[5m])) and (sum without (policy, reason, cause, result, state,
            task) (executor_state{state=~"running"}) > 0))
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: A thread pool has no room to spare.
            description: Pool {{ $labels.name }} on {{ $labels.instance }} has been busy or full for 10 minutes.{{ with
              printf "executor_diagnosis{name=%q, job=%q, instance=%q} == 1" $labels.name $labels.job
              $labels.instance | query }} Its diagnosis is {{ . | first | label "cause" }}.{{ end }}
            runbook: docs/runbooks.md#crewpoolsaturated
        - alert: CrewpoolWorkLost
          expr: (sum without (policy, reason, cause, result, state, task)
            (rate(executor_rejected_tasks_total{policy=~"abort|discard"}[5m])) + sum without (policy, reason,
            cause, result, state, task) (rate(executor_dropped_tasks_total{reason!="cancelled"}[5m]))) > 0
          labels:
            severity: warning
          annotations:
            summary: A thread pool is losing tasks.
            description: Pool {{ $labels.name }} on {{ $labels.instance }} lost {{ printf "%.3g" $value }} tasks a second
              over the last 5 minutes.{{ with printf "executor_diagnosis{name=%q, job=%q, instance=%q} == 1"
              $labels.name $labels.job $labels.instance | query }} Its diagnosis is {{ . | first | label
              "cause" }}.{{ end }}
            runbook: docs/runbooks.md#crewpoolworklost
        - alert: CrewpoolCallersGiveUp
          expr: ((sum without (policy, reason, cause, result, state, task)
            (rate(executor_dropped_tasks_total{reason="cancelled"}[5m])) +
            rate(executor_cancelled_running_tasks_total[5m])) > 0.25 * rate(executor_accepted_tasks_total[5m])
            and (sum without (policy, reason, cause, result, state, task) (executor_state{state=~"running"}) >
            0))
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: Callers cancel many of their tasks.
            description: Pool {{ $labels.name }} on {{ $labels.instance }} has {{ printf "%.3g" $value }} tasks a second
              cancelled. Callers probably time out.{{ with printf "executor_diagnosis{name=%q, job=%q,
              instance=%q} == 1" $labels.name $labels.job $labels.instance | query }} Its diagnosis is {{ . |
              first | label "cause" }}.{{ end }}
            runbook: docs/runbooks.md#crewpoolcallersgiveup
        - alert: CrewpoolSlowQueue
          expr: ((max without (task, quantile) (histogram_quantile(0.99, sum without (task)
            (rate(executor_queue_wait_seconds_bucket[5m]) * ignoring (le) group_left ()
            (rate(executor_task_completions_total[5m]) / (rate(executor_queue_wait_seconds_count[5m]) > 0) >
            1) or rate(executor_queue_wait_seconds_bucket[5m]))) >= 0 or
            (max_over_time(executor_queue_wait_seconds{quantile="0.99"}[5m]) >= 0 and ignoring (quantile)
            rate(executor_queue_wait_seconds_count[5m]) > 0)) > 1 or executor_queue_oldest_seconds > 1) and
            (sum without (policy, reason, cause, result, state, task) (executor_state{state=~"running"}) > 0))
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: Tasks wait too long to start.
            description: Pool {{ $labels.name }} on {{ $labels.instance }} keeps tasks waiting for {{ humanizeDuration
              $value }}, against a limit of 1s.{{ with printf "executor_diagnosis{name=%q, job=%q,
              instance=%q} == 1" $labels.name $labels.job $labels.instance | query }} Its diagnosis is {{ . |
              first | label "cause" }}.{{ end }}
            runbook: docs/runbooks.md#crewpoolslowqueue
        - alert: CrewpoolStalled
          expr: ((executor_queue_oldest_seconds > 30 or (executor_longest_running_seconds > 30 and
            (executor_blocked_submitters > 0 or sum without (policy, reason, cause, result, state, task)
            (rate(executor_rejected_tasks_total{reason=~"saturated|group_limit"}[2m])) > 0))) and
            rate(executor_completed_tasks_total[2m]) == 0 unless (sum without (policy, reason, cause, result,
            state, task) (executor_state{state=~"paused"}) > 0))
          for: 1m
          labels:
            severity: critical
          annotations:
            summary: A thread pool has work waiting and finishes none.
            description: Pool {{ $labels.name }} on {{ $labels.instance }} has finished nothing for 3 minutes. Its status
              page shows what holds the threads.{{ with printf "executor_diagnosis{name=%q, job=%q,
              instance=%q} == 1" $labels.name $labels.job $labels.instance | query }} Its diagnosis is {{ . |
              first | label "cause" }}.{{ end }}
            runbook: docs/runbooks.md#crewpoolstalled
        - alert: CrewpoolStuckTask
          expr: executor_stuck_tasks > 0
          for: 1m
          labels:
            severity: warning
          annotations:
            summary: A task has run past stuck_task_threshold.
            description: "Pool {{ $labels.name }} on {{ $labels.instance }} has stuck tasks: {{ $value }}. The log names
              the line that submitted each, and what it waits on."
            runbook: docs/runbooks.md#crewpoolstucktask
        - alert: CrewpoolTasksFailing
          expr: sum without (policy, reason, cause, result, state, task) (rate(executor_failed_tasks_total[5m])) /
            (rate(executor_completed_tasks_total[5m]) + sum without (policy, reason, cause, result, state,
            task) (rate(executor_rejected_tasks_total{policy="caller_runs"}[5m])) + (sum without (policy,
            reason, cause, result, state, task) (rate(executor_shared_items_total[5m])) or 0 *
            rate(executor_completed_tasks_total[5m])) - (sum without (policy, reason, cause, result, state,
            task) (rate(executor_task_retries_total[5m])) or 0 * rate(executor_completed_tasks_total[5m])) >
            0) > 0.05
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: Tasks panic or report errors.
            description: Pool {{ $labels.name }} on {{ $labels.instance }} sees {{ humanizePercentage $value }} of its
              tasks fail.
            runbook: docs/runbooks.md#crewpooltasksfailing
        - alert: CrewpoolSpawnFailures
          expr: (increase(executor_spawn_failures_total[15m]) > 0 or (executor_spawn_failures_total > 0 unless
            last_over_time(executor_spawn_failures_total[15m] offset 15m)))
          labels:
            severity: critical
          annotations:
            summary: A thread pool cannot start threads.
            description: Pool {{ $labels.name }} on {{ $labels.instance }} failed to start a thread. Check the limits on
              processes and memory.
            runbook: docs/runbooks.md#crewpoolspawnfailures
        - alert: CrewpoolReloadFailed
          expr: sum without (policy, reason, cause, result, state, task)
            ((increase(executor_config_reloads_total{result="failure"}[15m]) > 0 or
            (executor_config_reloads_total{result="failure"} > 0 unless
            last_over_time(executor_config_reloads_total{result="failure"}[15m] offset 15m))))
          labels:
            severity: warning
          annotations:
            summary: A configuration file was refused.
            description: Pool {{ $labels.name }} on {{ $labels.instance }} kept its old settings. Fix the file before the
              next restart, which would fail.
            runbook: docs/runbooks.md#crewpoolreloadfailed
        - alert: CrewpoolAbandonedAtShutdown
          expr: ((increase(executor_abandoned_tasks_total[15m]) > 0 or (executor_abandoned_tasks_total > 0 unless
            last_over_time(executor_abandoned_tasks_total[15m] offset 15m))) or sum without (policy, reason,
            cause, result, state, task) ((increase(executor_dropped_tasks_total{reason="shutdown"}[15m]) > 0
            or (executor_dropped_tasks_total{reason="shutdown"} > 0 unless
            last_over_time(executor_dropped_tasks_total{reason="shutdown"}[15m] offset 15m)))))
          labels:
            severity: warning
          annotations:
            summary: A thread pool shut down with tasks unfinished.
            description: Pool {{ $labels.name }} on {{ $labels.instance }} left tasks unfinished. The shutdown report in
              the log names them.
            runbook: docs/runbooks.md#crewpoolabandonedatshutdown
        - alert: CrewpoolOverdueTasks
          expr: executor_overdue_tasks > 0
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: Delayed tasks are due and find no room.
            description: "Pool {{ $labels.name }} on {{ $labels.instance }} has had overdue tasks for 10 minutes: {{
              $value }}. They start late."
            runbook: docs/runbooks.md#crewpooloverduetasks
        - alert: CrewpoolScheduleFailing
          expr: executor_failing_schedules > 0
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: A periodic task has stopped succeeding.
            description: "Pool {{ $labels.name }} on {{ $labels.instance }} has had failing schedules for 10 minutes: {{
              $value }}. Its status page names them."
            runbook: docs/runbooks.md#crewpoolschedulefailing
        - alert: CrewpoolManyRetries
          expr: sum without (policy, reason, cause, result, state, task) (rate(executor_task_retries_total[5m])) /
            (rate(executor_completed_tasks_total[5m]) > 0) > 0.25
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: Many attempts fail and are tried again.
            description: Pool {{ $labels.name }} on {{ $labels.instance }} retries {{ humanizePercentage $value }} of the
              tasks that it runs.
            runbook: docs/runbooks.md#crewpoolmanyretries
        - alert: CrewpoolLeftPaused
          expr: executor_queued_tasks > 0 and (sum without (policy, reason, cause, result, state, task)
            (executor_state{state=~"paused"}) > 0)
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: A paused thread pool has tasks waiting.
            description: "Pool {{ $labels.name }} on {{ $labels.instance }} has been paused for 15 minutes with tasks
              queued: {{ $value }}."
            runbook: docs/runbooks.md#crewpoolleftpaused
