# A Node server whose "dev" script listens on PORT, with node-pg-migrate and its files in migrations/.
ports: [web]

databases:
  main:
    migrate:
      run: node-pg-migrate up
      inputs: [migrations/**]

env:
  PORT: ${ports.web}
  DATABASE_URL: ${databases.main.url}

# dotenv reads .env, and not .env.local.
envFiles: [.env]

processes:
  web:
    run: npm run dev
    port: web
