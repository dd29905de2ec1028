# Next with Drizzle. drizzle.config.ts reads DATABASE_URL and keeps its migrations in drizzle/.
ports: [web]

databases:
  main:
    migrate:
      run: drizzle-kit migrate
      inputs: [drizzle/**]

env:
  PORT: ${ports.web}
  DATABASE_URL: ${databases.main.url}
  NEXT_PUBLIC_APP_URL: ${urls.web}

# drizzle-kit reads .env, and not .env.local.
envFiles: [.env]

processes:
  # Next takes PORT from here, never from a file.
  web:
    run: next dev
    port: web
