# docker compose -f deploy/compose.yaml up --build
name: crewpool

services:
  mail-service:
    image: crewpool-mail-service:0.2.0
    pull_policy: build
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: ["--config", "/etc/crewpool/pools.toml", "--linger", "10"]
    environment:
      OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
      OTEL_SERVICE_NAME: mail-service
    volumes:
      # The folder, because a mounted file would not follow an editor's rename.
      - ./config:/etc/crewpool:ro
    ports:
      - 127.0.0.1:9464:9464
    stop_grace_period: 90s
    # They stop after the service, and so see its drain.
    depends_on: [prometheus, jaeger]

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus:/etc/prometheus:ro
    ports:
      - 127.0.0.1:9090:9090

  grafana:
    image: grafana/grafana:12.3.1
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/crewpool/dashboards/overview.json
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/crewpool.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/crewpool.yaml:ro
      - ../dashboards/overview.json:/etc/crewpool/dashboards/overview.json:ro
      - ../dashboards/pool.json:/etc/crewpool/dashboards/pool.json:ro
    ports:
      - 127.0.0.1:3000:3000
    depends_on: [prometheus]

  jaeger:
    image: jaegertracing/jaeger:2.13.0
    ports:
      - 127.0.0.1:16686:16686
