# A turbo monorepo with Next in apps/web and, in apps/api, a Node server that listens on PORT. Each has a "dev" script.
ports: [web, api]

env:
  # turbo's strict mode would hide PORT and the other variables from scripts.
  TURBO_ENV_MODE: loose
  # Browsers resolve the task's host name. Node does not on every system.
  NEXT_PUBLIC_API_URL: ${urls.api}
  API_URL: http://localhost:${ports.api}

envFiles:
  - apps/web/.env.local
  - path: apps/api/.env
    env:
      PORT: ${ports.api}

# One turbo for each server, because each needs a PORT of its own.
processes:
  api:
    run: turbo run dev --filter=./apps/api
    port: api
  web:
    run: turbo run dev --filter=./apps/web
    port: web
    needs: [api]
