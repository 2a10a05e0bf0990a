#!/usr/bin/env bash
# Usage, from the project's root: scripts/tidy.sh BUILD_DIR CACHE_DIR JOBS FILE...
#
# Runs clang-tidy on the files, except those that have passed before with the same tool, configuration, flags
# and contents, headers included. The checkout's path is no part of that key, so clones share the cache.
set -euo pipefail

export root=$PWD build=$1 passed=$2
jobs=$3
shift 3
mkdir -p "$passed"
find "$passed" -type f -mtime +30 -delete

# One line for each source: its path, its flags, and every file that it reads. A source that cannot be scanned
# has no line, and clang-tidy then says what is wrong with it.
export units=$build/tidy-units.tsv
{ clang-scan-deps-19 -compilation-database "$build/compile_commands.json" -format experimental-full \
  -j "$jobs" 2>/dev/null || true; } |
  jq -r '."translation-units"[].commands[] | [."input-file", (."command-line" | join(" ")), ."file-deps"[]] | @tsv' \
    >"$units"

tool=$(sha256sum "$(command -v clang-tidy-19)" "$0" && clang-tidy-19 --version | grep version)
export tool

key_of() {
  local -a unit
  local text
  IFS=$'\t' read -ra unit < <(awk -F '\t' -v source="$root/$1" '$1 == source' "$units") || return
  text=$(clang-tidy-19 --dump-config "$1" -- && echo "$tool ${unit[1]}" && sha256sum "${unit[@]:2}") || return
  text=${text//"$build"/BUILD}
  sha256sum <<<"${text//"$root"/ROOT}" | cut -d ' ' -f 1
}

tidy() {
  local key output
  key=$(key_of "$1") || key=
  if [[ -z $key || ! -e $passed/$key ]]; then
    echo "$1"
    if ! output=$(clang-tidy-19 -p "$build" --quiet --extra-arg=-Wno-unknown-warning-option "$1" 2>&1); then
      echo "$output"
      return 1
    fi
    # A file that was edited meanwhile has not passed under the old key.
    [[ -n $key && $key == "$(key_of "$1")" ]] || return 0
  fi
  touch "$passed/$key"
}

export -f key_of tidy
# shellcheck disable=SC2016 # $1 belongs to the inner shell
printf '%s\0' "$@" | xargs -0 -n 1 -P "$jobs" bash -c 'tidy "$1"' tidy
