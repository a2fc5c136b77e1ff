# A memwell server on Postgres. See docs/production.md.
name: memwell

services:
  memwell:
    build: .
    command:
      - memwell
      - serve
      - --host=0.0.0.0
      - --workers=${MEMWELL_WORKERS:-2}
      - --allow-host=memwell
      - --allow-host=${MEMWELL_PUBLIC_HOST:-localhost}
    environment:
      MEMWELL_URL: postgresql://memwell@postgres/memwell
      # Not in the URL, where some characters would need escapes.
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
      MEMWELL_INDEX_MB: ${MEMWELL_INDEX_MB:-256}
    ports:
      - 127.0.0.1:8420:8420 # plain HTTP, so only for this machine and its TLS proxy
    volumes:
      - memwell:/data
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    stop_grace_period: 25s # 10 s for the requests under way, and 10 s to close the store
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: memwell
      POSTGRES_DB: memwell
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while the image sets up a new database, a server answers on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=memwell]
      interval: 5s
      retries: 12
    restart: unless-stopped

volumes:
  memwell:
  postgres:
