#!/bin/sh
# Makes sure that the browser tests have a Chromium: the system's, or else Playwright's own.
# The headless shell opens a window in a fraction of the time that the whole browser takes.
set -eu
if command -v chromium-headless-shell >/dev/null || command -v chromium >/dev/null || command -v chromium-browser >/dev/null; then
  exit 0
fi
if [ "$(id -u)" = 0 ] && grep -qs '^ID=debian' /etc/os-release; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium-headless-shell >/dev/null
else
  playwright install chromium
fi
