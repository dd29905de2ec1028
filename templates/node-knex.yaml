# A Node server whose "dev" script listens on PORT. The knexfile reads DATABASE_URL and uses migrations/.
ports: [web]

databases:
  main:
    migrate:
      run: knex migrate:latest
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
