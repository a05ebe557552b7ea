#!/usr/bin/env bash
# Node 22, the official MCP tools (Inspector, conformance suite, mcpb), the TypeScript example's packages
# and four coding clients.
set -euo pipefail

node22="$PWD/.tools/node22"
if [[ "$("$node22/bin/node" --version 2>/dev/null)" != v22.* ]]; then
    rm -rf "$node22"
    if [[ "$(node --version 2>/dev/null)" =~ ^v22\.(1[89]|[2-9][0-9]) ]]; then
        mkdir -p "$node22/bin"
        ln -s "$(command -v node)" "$(command -v npm)" "$node22/bin"
    elif command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$node22" --override-channels -c conda-forge nodejs=22.22.3
    else
        echo "Put Node 22 (22.18 or later) or micromamba on PATH, and run $0 again." >&2
        exit 1
    fi
fi
export PATH="$node22/bin:$PATH"

install() { # PACKAGE_JSON FOLDER
    cmp --silent "$1" "$2/installed.json" && return
    mkdir -p "$2"
    cp "$1" "$2/package.json"
    (cd "$2" && npm install --ignore-scripts --no-package-lock --no-audit --no-fund --no-update-notifier)
    cp "$1" "$2/installed.json"
}

install clients/examples/typescript/package.json .tools/typescript-example
install tests/clients/interop/package.json .tools/mcp-tools
install tests/clients/interop/coding_clients.package.json .tools/coding-clients

# Without their install scripts, two of these packages leave their programs in a package for the platform.
modules="$PWD/.tools/coding-clients/node_modules"
mkdir -p "$modules/../bin"
for program in "$modules"/.bin/{codex,gemini} "$modules"/@anthropic-ai/claude-code-*/claude "$modules"/opencode-*-*/bin/opencode; do
    ln -sf "$program" "$modules/../bin"
done
