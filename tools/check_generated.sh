#!/bin/sh
# Fails if the API types or the bundle differ from what their sources give.
set -eu
generated="frontend/src/api/types.ts tb_featimp/static/index.js"
before=$(cat $generated | cksum)
make --no-print-directory bundle
if [ "$before" != "$(cat $generated | cksum)" ]; then
  echo "These were out of date and have been rebuilt; commit them: $generated" >&2
  exit 1
fi
