# Waybill on one machine. docs/deployment.md explains it.
#
#   docker compose up --build --wait
#   docker compose run --rm tests
#
# The default passwords are public. Set your own in .env before you keep anything here.
name: waybill

x-waybill: &waybill
  image: ${WAYBILL_IMAGE:-waybill:local}
  # `provision` builds or pulls it for all.
  pull_policy: never
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-healthcheck: &healthcheck
  interval: 10s
  timeout: 20s
  retries: 3
  start_period: 3m

x-process: &process
  <<: *waybill
  restart: unless-stopped
  # Longer than WAYBILL_SHUTDOWN_GRACE_SECONDS, so that sends under way can finish.
  stop_grace_period: 30s

x-worker: &worker
  <<: *process
  scale: ${WAYBILL_WORKERS:-1}
  healthcheck:
    <<: *healthcheck
    test: [CMD, python, /opt/waybill/healthcheck.py, worker, "127.0.0.1:9100"]

x-secrets:
  - &jwt-secret ${WAYBILL_JWT_SECRET-development-only-key-of-callers-tokens}
  - &service-secret ${WAYBILL_SERVICE_SECRET:-development-only-key-of-the-services}
  - &inbox-secret ${WAYBILL_INBOX_SECRET:-whsec_ZGV2ZWxvcG1lbnQtb25seS1pbmJveC1rZXkh}
  - &minio-password ${MINIO_ROOT_PASSWORD:-development-minio}
  - &community-key ${WAYBILL_COMMUNITY_S3_SECRET_KEY:-development-community-write}
  - &community-read-key ${WAYBILL_COMMUNITY_S3_READ_SECRET_KEY:-development-community-read}
  - &approval-key ${WAYBILL_APPROVAL_S3_SECRET_KEY:-development-approval-write}
  - &approval-read-key ${WAYBILL_APPROVAL_S3_READ_SECRET_KEY:-development-approval-read}
  - &approval-upload-key ${WAYBILL_APPROVAL_S3_UPLOAD_SECRET_KEY:-development-approval-upload}

x-both-services: &both-services
  WAYBILL_METRICS_LISTEN: 0.0.0.0:9100
  WAYBILL_JWT_SECRET: *jwt-secret
  WAYBILL_JWT_SECOND_SECRET: ${WAYBILL_JWT_SECOND_SECRET:-}
  WAYBILL_SERVICE_SECRET: *service-secret
  WAYBILL_SERVICE_SECOND_SECRET: ${WAYBILL_SERVICE_SECOND_SECRET:-}
  WAYBILL_S3_ENDPOINT: &minio-endpoint minio:${WAYBILL_MINIO_PORT:-9000}
  # A link's host is signed. This one means MinIO on the host, and in `tests` too.
  WAYBILL_S3_PUBLIC_ENDPOINT: 127.0.0.1:${WAYBILL_MINIO_PORT:-9000}

x-community: &community
  environment:
    <<: *both-services
    WAYBILL_LISTEN: 0.0.0.0:50051
    WAYBILL_APPROVAL_ADDRESS: approval:50052
    # A folder is mounted, since a mounted file stays as it was when an editor replaces it.
    WAYBILL_CONFIG: /etc/waybill/channels${WAYBILL_CHANNELS_FILE:+-file}/channels.toml
    WAYBILL_INBOX_SECRET: *inbox-secret
    WAYBILL_DATABASE_URL: postgresql://waybill_community:${WAYBILL_COMMUNITY_DATABASE_PASSWORD:-development-community-role}@postgres/waybill
    WAYBILL_S3_BUCKET: waybill-community
    WAYBILL_S3_ACCESS_KEY: waybill-community
    WAYBILL_S3_SECRET_KEY: *community-key
    WAYBILL_S3_READ_ACCESS_KEY: waybill-community-read
    WAYBILL_S3_READ_SECRET_KEY: *community-read-key
  env_file: [{path: community.env, required: false}]
  volumes:
    - {type: bind, source: "${WAYBILL_CHANNELS_DIR:-./deploy}", target: /etc/waybill/channels, read_only: true}
  configs: [{source: channels, target: /etc/waybill/channels-file/channels.toml}]
  depends_on:
    community-migrate: {condition: service_completed_successfully}

x-approval: &approval
  environment:
    <<: *both-services
    WAYBILL_LISTEN: 0.0.0.0:50052
    WAYBILL_DATABASE_URL: postgresql://waybill_approval:${WAYBILL_APPROVAL_DATABASE_PASSWORD:-development-approval-role}@postgres/waybill
    WAYBILL_S3_BUCKET: waybill-approval
    WAYBILL_S3_ACCESS_KEY: waybill-approval
    WAYBILL_S3_SECRET_KEY: *approval-key
    WAYBILL_S3_READ_ACCESS_KEY: waybill-approval-read
    WAYBILL_S3_READ_SECRET_KEY: *approval-read-key
    WAYBILL_S3_UPLOAD_ACCESS_KEY: waybill-approval-upload
    WAYBILL_S3_UPLOAD_SECRET_KEY: *approval-upload-key
  env_file: [{path: approval.env, required: false}]
  depends_on:
    approval-migrate: {condition: service_completed_successfully}

services:
  postgres:
    image: ${WAYBILL_POSTGRES_IMAGE:-postgres:17}
    # The detail of a failed statement quotes the row, and so what a user wrote.
    command: [postgres, -c, max_connections=300, -c, log_error_verbosity=terse]
    environment:
      POSTGRES_DB: waybill
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-development-postgres}
    ports: ["127.0.0.1:${WAYBILL_POSTGRES_PORT:-15432}:5432"]
    # Right for images up to 17. From 18 on they keep the data elsewhere.
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256mb
    restart: unless-stopped
    healthcheck:
      <<: *healthcheck
      # Over TCP: the temporary server of the first start listens on its socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]

  minio:
    # Older stores let a link's holder replace approved files: docs/deployment.md has the minimum.
    image: ${WAYBILL_MINIO_IMAGE:-pgsty/silo:RELEASE.2026-11-12T00-00-00Z}
    command: [server, /data, --address, ":${WAYBILL_MINIO_PORT:-9000}"]
    environment:
      MINIO_ROOT_USER: administrator
      MINIO_ROOT_PASSWORD: *minio-password
      MINIO_BROWSER: "off"
    ports: ["127.0.0.1:${WAYBILL_MINIO_PORT:-9000}:${WAYBILL_MINIO_PORT:-9000}"]
    volumes: ["minio:/data"]
    restart: unless-stopped
    healthcheck:
      <<: *healthcheck
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:${WAYBILL_MINIO_PORT:-9000}/minio/health/cluster"]

  # The only one of Waybill's containers that holds the administrators' credentials.
  provision:
    <<: *waybill
    pull_policy: missing
    build:
      target: runtime
      args: &build-arguments
        PYTHON_IMAGE: ${WAYBILL_PYTHON_IMAGE:-python:3.12-slim-bookworm}
    command: [waybill, provision]
    environment:
      WAYBILL_DATABASE_URL: postgresql://postgres:${POSTGRES_PASSWORD:-development-postgres}@postgres/waybill
      WAYBILL_S3_ENDPOINT: *minio-endpoint
      WAYBILL_S3_ACCESS_KEY: administrator
      WAYBILL_S3_SECRET_KEY: *minio-password
      WAYBILL_COMMUNITY_DATABASE_PASSWORD: ${WAYBILL_COMMUNITY_DATABASE_PASSWORD:-development-community-role}
      WAYBILL_COMMUNITY_S3_SECRET_KEY: *community-key
      WAYBILL_COMMUNITY_S3_READ_SECRET_KEY: *community-read-key
      WAYBILL_APPROVAL_DATABASE_PASSWORD: ${WAYBILL_APPROVAL_DATABASE_PASSWORD:-development-approval-role}
      WAYBILL_APPROVAL_S3_SECRET_KEY: *approval-key
      WAYBILL_APPROVAL_S3_READ_SECRET_KEY: *approval-read-key
      WAYBILL_APPROVAL_S3_UPLOAD_SECRET_KEY: *approval-upload-key
    depends_on:
      postgres: {condition: service_healthy}
      minio: {condition: service_healthy}

  community-migrate:
    <<: [*waybill, *community]
    command: [python, -m, community_svc, migrate]
    depends_on:
      provision: {condition: service_completed_successfully}

  community:
    <<: [*process, *community]
    command: [python, -m, community_svc, serve]
    ports: ["127.0.0.1:${WAYBILL_COMMUNITY_PORT:-50051}:50051"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, /opt/waybill/healthcheck.py, api, "127.0.0.1:50051"]

  community-worker:
    <<: [*worker, *community]
    command: [python, -m, community_svc, work]

  approval-migrate:
    <<: [*waybill, *approval]
    command: [python, -m, approval_svc, migrate]
    depends_on:
      provision: {condition: service_completed_successfully}

  approval:
    <<: [*process, *approval]
    command: [python, -m, approval_svc, serve]
    ports: ["127.0.0.1:${WAYBILL_APPROVAL_PORT:-50052}:50052"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, /opt/waybill/healthcheck.py, api, "127.0.0.1:50052"]

  approval-worker:
    <<: [*worker, *approval]
    command: [python, -m, approval_svc, work]

  inbox:
    <<: *process
    command: [waybill, inbox, --listen, "0.0.0.0:8080", --file, /var/lib/waybill/inbox.jsonl]
    environment:
      WAYBILL_INBOX_SECRET: *inbox-secret
    ports: ["127.0.0.1:${WAYBILL_INBOX_PORT:-18080}:8080"]
    volumes: ["inbox:/var/lib/waybill"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, /opt/waybill/healthcheck.py, inbox, "127.0.0.1:8080"]

  # It needs an identity provider, named in console.env: docs/console.md explains it.
  console:
    <<: *process
    profiles: [console]
    command: [waybill, console]
    environment:
      WAYBILL_CONSOLE_LISTEN: 0.0.0.0:8000
      WAYBILL_CONSOLE_URL: ${WAYBILL_CONSOLE_URL:-http://127.0.0.1:${WAYBILL_CONSOLE_PORT:-18000}}
      WAYBILL_CONSOLE_STORE_URLS: ${WAYBILL_CONSOLE_STORE_URLS:-http://127.0.0.1:${WAYBILL_MINIO_PORT:-9000}}
      WAYBILL_CONSOLE_SESSION_DIR: /var/lib/waybill/sessions
      WAYBILL_COMMUNITY_ADDRESS: community:50051
      WAYBILL_APPROVAL_ADDRESS: approval:50052
    env_file: [{path: console.env, required: false}]
    ports: ["127.0.0.1:${WAYBILL_CONSOLE_PORT:-18000}:8000"]
    volumes: ["console:/var/lib/waybill"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, /opt/waybill/healthcheck.py, console, "127.0.0.1:8000"]
    depends_on:
      community: {condition: service_healthy}
      approval: {condition: service_healthy}

  tests:
    <<: *waybill
    profiles: [tests]
    image: ${WAYBILL_TESTS_IMAGE:-waybill-tests:local}
    pull_policy: build
    build:
      target: tests
      args: *build-arguments
    # In MinIO's network namespace, 127.0.0.1 leads where it does on the host: links work as given.
    network_mode: service:minio
    environment:
      WAYBILL_COMMUNITY_ADDRESS: community:50051
      WAYBILL_APPROVAL_ADDRESS: approval:50052
      WAYBILL_INBOX_URL: http://inbox:8080
      WAYBILL_JWT_SECRET: *jwt-secret
    depends_on:
      community: {condition: service_healthy}
      community-worker: {condition: service_healthy}
      approval: {condition: service_healthy}
      approval-worker: {condition: service_healthy}
      inbox: {condition: service_healthy}

configs:
  channels:
    file: ${WAYBILL_CHANNELS_FILE:-deploy/channels.toml}

volumes:
  postgres:
  minio:
  inbox:
  console:
