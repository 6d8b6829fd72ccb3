#!/usr/bin/env bash
# Installs the pinned torch: install-torch.sh cpu|cuda CONSTRAINTS
set -euo pipefail

pinned=$(grep '^torch==' "$2")
case $1 in
  # On Linux, the default build brings several GB of CUDA libraries.
  cpu) pip install --no-deps "$pinned" --index-url https://download.pytorch.org/whl/cpu ;;
  cuda) pip install "$pinned" -c "$2" ;;
  *) echo "TORCH must be cpu or cuda, not '$1'" >&2 && exit 1 ;;
esac
