# AWS_ENDPOINT_URL_S3: http://${compose.s3.host}:${compose.s3.8333}
# SeaweedFS. The access key and the secret key are both `isolate`. Use path-style addresses, and any region.
services:
  s3:
    image: chrislusf/seaweedfs:4.18
    command: [mini, -dir=/data]
    environment:
      AWS_ACCESS_KEY_ID: isolate
      AWS_SECRET_ACCESS_KEY: isolate
    ports: ["127.0.0.1::8333"]
    volumes: ["s3:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 1s
      start_period: 2m
volumes:
  s3:
