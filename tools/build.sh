#!/usr/bin/env bash
# Usage: build.sh DIRECTORY [TARGET | -DOPTION=VALUE]...
# Configures and builds the project, or only the targets. CMAKE_ARGS holds more options.
set -euo pipefail

directory=$1
read -ra options <<<"${CMAKE_ARGS:-}"
targets=()
for argument in "${@:2}"; do
    case $argument in
    -*) options+=("$argument") ;;
    *) targets+=("$argument") ;;
    esac
done

cmake -S "$(dirname "$0")/.." -B "$directory" -G Ninja --log-level=NOTICE --no-warn-unused-cli \
    "${options[@]}"
ninja -C "$directory" --quiet "${targets[@]}"
