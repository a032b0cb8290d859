apiVersion: apps/v1
kind: Deployment
metadata:
  name: mail-service
spec:
  # No `replicas`: the autoscaler owns that.
  selector:
    matchLabels:
      app.kubernetes.io/name: mail-service
  template:
    metadata:
      labels:
        app.kubernetes.io/name: mail-service
    spec:
      # Above await_termination_timeout plus --linger, or SIGKILL would cut the drain short.
      terminationGracePeriodSeconds: 90
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: mail-service
          image: crewpool-mail-service
          # After the drain, wait for one more scrape, which carries what was left unfinished.
          args: ["--config", "/etc/crewpool/pools.toml", "--linger", "20"]
          ports:
            - name: metrics
              containerPort: 9464
          readinessProbe:
            httpGet:
              path: /health
              port: metrics
          resources:
            requests:
              cpu: 100m
              memory: 64Mi
            limits:
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: ["ALL"]
          volumeMounts:
            # No subPath: a file mounted that way is never updated.
            - name: config
              mountPath: /etc/crewpool
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: mail-service
