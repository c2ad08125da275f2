# PostgreSQL and the nightly job: POSTGRES_PASSWORD=... docker compose -f docker/compose.yaml up -d
name: crossmine

services:
  postgres:
    image: postgres:18
    command: [postgres, -c, jit=off]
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

volumes:
  data:
