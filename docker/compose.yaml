# PostgreSQL and the nightly job: POSTGRES_PASSWORD=... docker compose -f docker/compose.yaml up -d
name: crossmine

services:
  postgres:
    image: postgres:18
    command: [postgres, -c, jit=off]
    shm_size: 1gb  # Parallel joins outgrow Docker's default of 64 MB.
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["data:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 5s
    restart: unless-stopped

  retrain:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    command: [nightly]
    init: true
    environment:
      PGHOST: postgres
      PGUSER: postgres
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password}
      RETRAIN_AT: ${RETRAIN_AT:-02:00}
    depends_on:
      postgres:
        condition: service_healthy
    restart: unless-stopped

  # A Citus coordinator on port 5433, with two workers: add --profile citus
  coordinator: &citus
    profiles: [citus]
    image: citusdata/citus:14.1.0
    shm_size: 1gb
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password}  # For the nodes to reach each other.
    ports: ["127.0.0.1:5433:5432"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 5s
  worker1: {<<: *citus, ports: []}
  worker2: {<<: *citus, ports: []}
  join-workers:
    <<: *citus
    ports: []
    healthcheck: {disable: true}
    command:
      - psql
      - --host=coordinator
      - --username=postgres
      - --command=SELECT citus_set_coordinator_host('coordinator', 5432)
      - --command=SELECT citus_add_node('worker1', 5432), citus_add_node('worker2', 5432)
    depends_on:
      coordinator: {condition: service_healthy}
      worker1: {condition: service_healthy}
      worker2: {condition: service_healthy}

volumes:
  data:
