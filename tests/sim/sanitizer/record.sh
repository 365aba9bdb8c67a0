#!/usr/bin/env bash
# On a machine with an NVIDIA GPU: prints verdicts.txt, the tools of compute-sanitizer that object to each planted case.
set -u
program=$(mktemp)
nvcc -arch=native -lineinfo -o "$program" "$(dirname "$0")/planted.cu" || exit

verdict() {
    local line=$1
    objects() { timeout 40 compute-sanitizer "${@:3}" "$program" "$1" 2>&1 | grep -qE "$2"; }
    objects "$1" 'RACECHECK SUMMARY: [1-9]' --tool racecheck && line+=" racecheck"
    objects "$1" 'Uninitialized __' --tool initcheck && line+=" initcheck"
    objects "$1" 'Barrier error' --tool synccheck && line+=" synccheck"
    objects "$1" 'Leaked [0-9,]+ bytes' --tool memcheck --leak-check full && line+=" leakcheck"
    objects "$1" 'Invalid __|Use-after-free' --tool memcheck --track-stream-ordered-races all && line+=" memcheck"
    echo "$line"
}
export -f verdict
export program
gpu=$(nvidia-smi --query-gpu=name --format=csv,noheader | head -1)
echo "# $gpu, compute-sanitizer $(compute-sanitizer --version | tail -1)"
"$program" | xargs -P 12 -I{} bash -c 'verdict {}' | sort
rm "$program"
