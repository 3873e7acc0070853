#!/bin/sh
# Installs the real trainers and harnesses, once, under $HARNESSFORGE_TEST_TOOLS/trainers. Needs micromamba.
#
#   main/        TRL, verl, ms-swift's dependencies, Harbor and swebench, on conda-forge's CPU build of torch
#   swift/       ms-swift and the older TRL that it needs, layered over main/
#   tokenizer/   a small ChatML tokenizer, so that the tests themselves need no network
#   tokenizing/  the `tokenizer` extra for $VENV's Python, with no torch
set -eu

root="${HARNESSFORGE_TEST_TOOLS:-$HOME/.cache/harnessforge-test-tools}/trainers"
uv="${VENV:-.venv}/bin/uv"
stamp="$root/ready-$(cksum <"$0" | cut -d' ' -f1)"
mkdir -p "$root"
exec 9>"$root/lock"
flock 9
[ -e "$stamp" ] && exit 0
export HF_HUB_DISABLE_TELEMETRY=1

if [ ! -e "$root/has-torch" ]; then
    command -v micromamba >/dev/null || { echo "These tests need micromamba on PATH, for a CPU-only torch." >&2; exit 1; }
    micromamba create -y -p "$root/main" --override-channels -c conda-forge python=3.12 pytorch-cpu
    touch "$root/has-torch"
fi
python="$root/main/bin/python"

# Installing ms-swift first brings its dependencies. TRL then takes the place of the older TRL among them.
"$uv" pip install -q -p "$python" --exclude-newer 2027-01-02 \
    ms-swift==4.6.0 verl==0.9.1 harbor==0.26.0 swebench==5.0.2 "datasets>=4.7"
older_trl="$("$uv" pip freeze -q -p "$python" | grep '^trl==')"
"$uv" pip install -q -p "$python" --no-deps trl==1.21.0
"$uv" venv -q --clear -p "$python" --system-site-packages "$root/swift"
"$uv" pip install -q -p "$root/swift" --no-deps ms-swift==4.6.0 "$older_trl"

"$python" - "$root/tokenizer" <<'PYTHON'
import sys
from transformers import AutoTokenizer

AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct").save_pretrained(sys.argv[1])
PYTHON
"$uv" pip install -q -p "${VENV:-.venv}" --target "$root/tokenizing" --exclude-newer 2027-01-02 transformers
touch "$stamp"
