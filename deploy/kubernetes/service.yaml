apiVersion: v1
kind: Service
metadata:
  name: mail-service
  labels:
    app.kubernetes.io/name: mail-service
spec:
  # For scraping only. It keeps terminating pods listed, so that Prometheus sees them drain.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: mail-service
  ports:
    - name: metrics
      port: 9464
      targetPort: metrics
