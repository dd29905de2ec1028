ports: [web]

databases:
  main:
    migrate:
      run: npm run migrate
      inputs: [migrations/**, migrate.js]

env:
  PORT: ${ports.web}
  DATABASE_URL: ${databases.main.url}
