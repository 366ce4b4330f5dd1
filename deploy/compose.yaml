# Put MONITOR_DB_PASSWORD and MONITOR_PASSWORD in deploy/.env, then: docker compose -f deploy/compose.yaml up -d
name: monitor

services:
  monitor:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      DATABASE_URL: postgresql://monitor@database/monitor
      # Outside the URL, a password needs no escaping.
      PGPASSWORD: ${MONITOR_DB_PASSWORD:?set it in deploy/.env}
      MONITOR_PASSWORD: ${MONITOR_PASSWORD:?set it in deploy/.env}
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - data:/data
      # A load spills to /tmp, so it is on disk and not in memory.
      - /tmp
      - ./config:/data/config:ro
      - ./input:/data/input:ro
    depends_on:
      database: {condition: service_healthy}
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: monitor
      POSTGRES_PASSWORD: ${MONITOR_DB_PASSWORD:?set it in deploy/.env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # By TCP, since the server that sets up a new database listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=monitor]
      interval: 5s
      retries: 12
    restart: unless-stopped

volumes:
  data:
  database:
