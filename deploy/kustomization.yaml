# kubectl apply -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: crewpool

labels:
  - pairs:
      app.kubernetes.io/part-of: crewpool
      # Your Prometheus picks rules and monitors by label. kube-prometheus-stack wants its release's name.
      release: kube-prometheus-stack

images:
  - name: crewpool-mail-service
    # newName: registry.example.com/crewpool-mail-service
    newTag: 0.2.0

resources:
  - kubernetes/namespace.yaml
  - kubernetes/deployment.yaml
  - kubernetes/service.yaml
  - kubernetes/service-monitor.yaml
  - kubernetes/prometheus-rule.yaml
  - kubernetes/scaled-object.yaml

configMapGenerator:
  - name: mail-service
    files:
      - config/pools.toml
    options:
      # With a hash in its name, each edit would restart the pods instead of being reloaded.
      disableNameSuffixHash: true
