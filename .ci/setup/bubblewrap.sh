#!/usr/bin/env bash
# bubblewrap, with which `run` hides the store and the answers from an agent's program.
set -euo pipefail
command -v bwrap >/dev/null && exit 0
exec 9>/tmp/sop-mcp-apt.lock
flock 9
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends bubblewrap >/dev/null 9>&-
