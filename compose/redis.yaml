# REDIS_URL: redis://${compose.redis.host}:${compose.redis.6379}
# For other compose services to use. The task's own commands are served sooner by `redis: true`.
services:
  redis:
    image: redis:8-alpine
    ports: ["127.0.0.1::6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep PONG"]
      interval: 1s
      start_period: 1m
volumes:
  redis:
