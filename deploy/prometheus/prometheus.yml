global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yaml

scrape_configs:
  - job_name: mail-service
    static_configs:
      - targets: ["mail-service:9464"]
