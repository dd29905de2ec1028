# DATABASE_URL: postgres://postgres:postgres@${compose.postgres.host}:${compose.postgres.5432}/postgres
# A whole server for each task. The profile's `databases` is quicker, and caches migrations.
services:
  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_PASSWORD: postgres
    ports: ["127.0.0.1::5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that sets up a new cluster answers on its socket too.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 1s
      start_period: 2m
volumes:
  postgres:
