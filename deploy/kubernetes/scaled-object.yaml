# Generated from dashboards/src by `npm run generate`.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: mail-service
spec:
  scaleTargetRef:
    name: mail-service
  minReplicaCount: 2
  maxReplicaCount: 10
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 60
          policies:
            - type: Percent
              value: 100
              periodSeconds: 60
        scaleDown:
          stabilizationWindowSeconds: 300
          policies:
            - type: Pods
              value: 1
              periodSeconds: 120
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring.svc:9090
        query: sum(max by (instance) ((executor_busy_threads{namespace="crewpool", job="mail-service"} +
          executor_queued_tasks{namespace="crewpool", job="mail-service"}) /
          ((executor_pool_limit_threads{namespace="crewpool", job="mail-service"} or
          executor_pool_max_threads{namespace="crewpool", job="mail-service"}) and (sum without (policy,
          reason, cause, result, state, task) (executor_state{namespace="crewpool", job="mail-service",
          state=~".+"}) > 0)) and (sum without (policy, reason, cause, result, state, task)
          (executor_state{namespace="crewpool", job="mail-service", state=~"running"}) > 0)))
        threshold: "0.7"
        ignoreNullValues: "false"
