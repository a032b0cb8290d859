# Every key of 0.1.0, in the spellings that its manual allows.
pools:
  base: &base
    core-threads: 2
    maxThreads: "4"
  mail:
    <<: *base
    queue_capacity: unbounded
    keep_alive: 1h 30m
    allow_core_timeout: yes
    prestart: on
    eager_growth: 1
    rejection_policy: CallerRunsPolicy
    start_deadline: 1.5s
    max_queued_per_key: 7
    stuck_task_threshold: none
    wait_for_tasks: "false"
    await_termination_timeout: 0
    thread_name_prefix: m-
    stack_size: 131072
    close_after: [base]
