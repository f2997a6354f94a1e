#!/bin/sh
# Usage: run.sh PROGRAM [ARGUMENT...]
# Runs it under Wine, with its output in a file. The console of a child that is killed as it starts
# can stay behind, and would hold a pipe open.
output=$(mktemp)
timeout 170 wine "$@" >"$output" 2>&1
status=$?
cat "$output"
rm "$output"
exit $status
