# Generated from dashboards/src by `npm run generate`.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: mail-service
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: mail-service
  endpoints:
    - port: metrics
      interval: 15s
