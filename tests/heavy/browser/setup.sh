#!/bin/sh
# Installs Debian's Chromium, fonts for Chinese text, and playwright to drive it. playwright downloads no browser.
set -eu
command -v chromium >/dev/null || scripts/need chromium
scripts/need fonts-noto-cjk
"${VENV:-.venv}/bin/uv" pip install -q -p "${VENV:-.venv}" playwright
