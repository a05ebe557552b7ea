#!/usr/bin/env bash
# Debian's Chromium, which the tests of the grader's pages drive through Playwright.
set -euo pipefail
command -v chromium >/dev/null && exit 0
exec 9>/tmp/sop-mcp-apt.lock
flock 9
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends chromium fonts-inter >/dev/null 9>&-
