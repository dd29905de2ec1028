# SMTP_URL: smtp://${compose.mailpit.host}:${compose.mailpit.1025}
# Mailpit takes any mail with any login and delivers none. It shows the inbox on its port 8025.
services:
  mailpit:
    image: axllent/mailpit:v1.31
    environment:
      MP_SMTP_AUTH_ACCEPT_ANY: "true"
      MP_SMTP_AUTH_ALLOW_INSECURE: "true"
      # Offline, looking up each sender would hold up its mail.
      MP_SMTP_DISABLE_RDNS: "true"
      MP_DATABASE: /data/mailpit.db
    ports: ["127.0.0.1::1025", "127.0.0.1::8025"]
    volumes: ["mailpit:/data"]
    healthcheck:
      test: [CMD, /mailpit, readyz]
      interval: 1s
      start_period: 1m
volumes:
  mailpit:
