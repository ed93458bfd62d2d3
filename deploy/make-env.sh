#!/bin/sh
# Writes .env for docker-compose.yml in the current folder, with random keys and passwords.
set -eu

if [ -e .env ]; then
  echo ".env exists, and is left as it is: new keys and passwords would lock you out of your data." >&2
  exit 1
fi

secret_key=$(openssl rand -hex 32)
encryption_key=$(openssl rand -base64 32)
# Hexadecimal, as these go into addresses unescaped.
postgres_password=$(openssl rand -hex 24)
redis_password=$(openssl rand -hex 24)
s3_access_key=$(openssl rand -hex 10)
s3_secret_key=$(openssl rand -hex 24)

umask 077
cat >.env <<ENV
# docs/deploy.md describes these.
RUNYARD_ADMIN_EMAIL=admin@localhost
RUNYARD_PUBLIC_URL=http://localhost:8000
RUNYARD_STORAGE_PUBLIC_URL=http://localhost:8333
RUNYARD_ALLOW_HTTP=true
PUBLISH_ADDRESS=127.0.0.1

# Back these up, and do not change them after the first start.
RUNYARD_SECRET_KEY=$secret_key
RUNYARD_ENCRYPTION_KEY=$encryption_key
POSTGRES_PASSWORD=$postgres_password
REDIS_PASSWORD=$redis_password
S3_ACCESS_KEY=$s3_access_key
S3_SECRET_KEY=$s3_secret_key
ENV
echo "Wrote .env. Set your email and addresses in it, then run: docker compose up --detach --wait"
