# Next with Prisma. The schema and its migrations are in prisma/, and the datasource reads DATABASE_URL.
ports: [web]

databases:
  main:
    migrate:
      run: prisma migrate deploy
      inputs: [prisma/migrations/**]

env:
  PORT: ${ports.web}
  DATABASE_URL: ${databases.main.url}
  NEXT_PUBLIC_APP_URL: ${urls.web}

# Prisma reads .env, and not .env.local.
envFiles: [.env]

setup:
  - run: prisma generate
    inputs: [prisma/**/*.prisma]

processes:
  # Next takes PORT from here, never from a file.
  web:
    run: next dev
    port: web
