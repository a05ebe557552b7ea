#!/usr/bin/env bash
# Debian's Firefox, in which the tests follow links into the one-file reports.
set -euo pipefail
command -v firefox-esr >/dev/null && exit 0
exec 9>/tmp/sop-mcp-apt.lock
flock 9
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends firefox-esr >/dev/null 9>&-
