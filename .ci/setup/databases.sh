#!/usr/bin/env bash
# PostgreSQL, PgBouncer and nginx, for the store's tests and the replica test. The tests start their own instances.
set -euo pipefail
missing=()
compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || command -v initdb >/dev/null || missing+=(postgresql)
[ -x /usr/sbin/pgbouncer ] || command -v pgbouncer >/dev/null || missing+=(pgbouncer)
[ -x /usr/sbin/nginx ] || command -v nginx >/dev/null || missing+=(nginx-light)
[ ${#missing[@]} -gt 0 ] || exit 0
exec 9>/tmp/sop-mcp-apt.lock
flock 9
apt-get update -qq
# RUNLEVEL=1 keeps the packages from starting their system-wide services.
RUNLEVEL=1 DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null 9>&-
