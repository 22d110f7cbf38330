# One broker, two workers, Prometheus and Grafana, published on this machine's loopback alone.
#   deploy/secrets.sh && docker compose --file deploy/compose.yaml up --build
name: streamproc

x-worker: &worker
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  depends_on:
    kafka:
      condition: service_healthy
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  mem_limit: 2g
  stop_grace_period: 45s

x-worker-environment: &worker-environment
  STREAMPROC_BROKER: kafka:19092
  STREAMPROC_READ_TOKEN: ${STREAMPROC_READ_TOKEN:?run deploy/secrets.sh}
  STREAMPROC_TRAIL_TOKEN: ${STREAMPROC_TRAIL_TOKEN:?run deploy/secrets.sh}
  STREAMPROC_WRITE_TOKEN: ${STREAMPROC_WRITE_TOKEN:?run deploy/secrets.sh}
  STREAMPROC_ERASE_TOKEN: ${STREAMPROC_ERASE_TOKEN:?run deploy/secrets.sh}
  STREAMPROC_METRICS_TOKEN: ${STREAMPROC_METRICS_TOKEN:?run deploy/secrets.sh}
  STREAMPROC_PEER_TOKEN: ${STREAMPROC_PEER_TOKEN:?run deploy/secrets.sh}
  STREAMPROC_ERASURE_KEY: ${STREAMPROC_ERASURE_KEY:?run deploy/secrets.sh}

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 15s
      start_period: 1m

  worker-1:
    <<: *worker
    ports: ["127.0.0.1:6066:6066"]
    environment:
      <<: *worker-environment
      STREAMPROC_ADVERTISE_URL: http://worker-1:6066

  worker-2:
    <<: *worker
    ports: ["127.0.0.1:6067:6066"]
    environment:
      <<: *worker-environment
      STREAMPROC_ADVERTISE_URL: http://worker-2:6066

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    secrets: [metrics_token]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run deploy/secrets.sh}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/streamproc.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"

secrets:
  metrics_token:
    environment: STREAMPROC_METRICS_TOKEN

volumes:
  kafka:
  prometheus:
  grafana:
