# docs/deployment.md has the steps.
name: iselwatch

x-iselwatch: &iselwatch
  image: iselwatch
  pull_policy: never # `migrate` builds it; an image of this name in a registry is not ours
  environment: &settings
    ISELWATCH_DB: postgresql://iselwatch@postgres/iselwatch
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD, for example in deploy/.env}
    ISELWATCH_BROKER: redis://redis:6379/0
  read_only: true
  tmpfs: ["/tmp:exec", "/home/iselwatch:uid=10001"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

services:
  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: iselwatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD, for example in deploy/.env}
    shm_size: 256m
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, iselwatch]
      interval: 2s
      retries: 30
    restart: unless-stopped

  redis:
    image: redis:7
    command: [redis-server, --save, ""] # messages are only hints
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30
    restart: unless-stopped

  migrate:
    <<: *iselwatch
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    pull_policy: build
    command: [db, upgrade]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  api:
    <<: *iselwatch
    command: [serve, --host, 0.0.0.0]
    environment:
      <<: *settings
      ISELWATCH_NOTIFY: ${ISELWATCH_NOTIFY:-}
      ISELWATCH_PUBLIC_URL: ${ISELWATCH_PUBLIC_URL:-}
    ports: ["127.0.0.1:8470:8470"]
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8470/healthz?ready=true', trust_env=False).raise_for_status()"]
      interval: 10s
      start_period: 20s

  worker:
    <<: *iselwatch
    command: [worker, --engine, llc-19, --engine, llc-22, --engine, builtin, --watch, /builds, -j, "2"]
    volumes: ["./builds:/builds:ro"]
    stop_grace_period: 5m
    deploy:
      replicas: 2

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v2.53.0
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    secrets: [{source: iselwatch_metrics_token, target: /etc/prometheus/token}]
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:11.1.0
    volumes:
      - ../dashboards/grafana/provisioning:/etc/grafana/provisioning:ro
      - ../dashboards/grafana/dashboards:/var/lib/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

secrets:
  iselwatch_metrics_token:
    file: ./secrets/metrics-token

volumes:
  postgres:
  prometheus:
