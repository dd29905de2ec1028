# A Vite application with no database.
ports: [web]

env:
  VITE_APP_URL: ${urls.web}

processes:
  # Vite ignores PORT, and without --strictPort it moves to another port when its own is taken.
  web:
    run: vite --port ${ports.web} --strictPort
    port: web
