# A task of this repository gets its own build, and a port and a database for the example app:
#   isolate up my-change -- node example/server.js
ports: [example]

setup:
  - run: npm run build
    inputs: [src/**, scripts/build.js]

databases:
  example:
    migrate:
      run: node example/migrate.js
      inputs: [example/migrations/**, example/migrate.js]

env:
  PORT: ${ports.example}
  DATABASE_URL: ${databases.example.url}
