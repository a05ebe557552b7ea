#!/usr/bin/env bash
# Harbor's validator of ATIF trajectories. Of all that Harbor depends on, it needs only pydantic.
set -euo pipefail
[ -d .tools/harbor/harbor ] && exit 0
python -m pip install --quiet --no-deps --no-compile --ignore-requires-python --target .tools/harbor harbor==0.25.0
