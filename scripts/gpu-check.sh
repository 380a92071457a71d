#!/usr/bin/env bash
# Checks Offstride on this machine's GPU in under 8 minutes: the self-test, the twins with known
# bugs, the correct kernels with their speed, replay and soak. It needs only the offstride binary, and
# nvcc or hipcc. In a checkout it replays testdata/corpus too, and with Go it runs the Fuzz targets.
#
#   gpu-check.sh [--device cuda|hip] [--gpus N] [--seconds N] [--skip-without-gpu] [TARGET ...]
#
# The binary is $OFFSTRIDE, or else the first of ../bin/offstride, bin/offstride and offstride from
# this script's folder, or else the one on PATH.
# Exit status: 0 all held; 1 something did not; 2 wrong usage; 3 no usable GPU; 77 skipped.
set -u

readonly budget=450 # Seconds for everything.
device=auto gpus=0 seconds=15 without_gpu=3 targets=() rows=() failures=0

usage() {
  sed -n '2,10s/^# \{0,1\}//p' "$0" >&2
  exit 2
}

while (($#)); do
  case $1 in
    --device | --gpus | --seconds)
      (($# > 1)) || usage
      printf -v "${1#--}" %s "$2"
      shift
      ;;
    --skip-without-gpu) without_gpu=77 ;;
    -*) usage ;;
    *) targets+=("$1") ;;
  esac
  shift
done
[[ $seconds =~ ^[1-9][0-9]*$ && $device =~ ^(auto|cuda|hip)$ ]] || usage

here=$(dirname "$0")
for offstride in "${OFFSTRIDE:-$here/../bin/offstride}" "$here/bin/offstride" "$here/offstride" "$(command -v offstride)"; do
  [[ -x $offstride || -n ${OFFSTRIDE:-} ]] && break
done
if [[ ! -x $offstride ]]; then
  echo "gpu-check: no offstride binary; run ./build.sh, or set OFFSTRIDE to its path" >&2
  exit 2
fi
logs=$(mktemp -d "${TMPDIR:-/tmp}/offstride-gpu-check.XXXXXX") || exit 2
trap 'kill $(jobs -p) 2>/dev/null; exit 130' INT TERM

# within LIMIT ARGUMENTS... runs offstride on the GPU. When the limit or the budget ends it is
# interrupted, and reports what it has.
within() {
  local limit=$(($1 < budget - SECONDS ? $1 : budget - SECONDS))
  shift
  ((limit > 0)) || return 124
  timeout --foreground --preserve-status --signal INT --kill-after 15 "$limit" \
    "$offstride" "$@" --device "$device" --gpus "$gpus" --skip-without-gpu
}

# field NAME FILE prints the first such value of a JSON report.
field() { grep -o "\"$1\": *\"\{0,1\}[^,\"}]*" "$2" | head -n 1 | sed 's/^[^:]*: *"\{0,1\}//'; }

row() {
  [[ $2 == ok ]] || failures=$((failures + 1))
  rows+=("$(printf '%-34s %-7s %s' "$1" "$2" "$3")")
  echo "${rows[-1]}" >&2
}

check_target() {
  local target=$1 log=$logs/${1//\//-} status
  if [[ $target == bugs/* ]]; then
    within 30 fuzz "$target" --time 20s --seed 1 --corpus "$log" --json >"$log.json" 2>"$log.txt"
  else
    within $((seconds + 20)) fuzz "$target" --time "${seconds}s" --seed 1 --corpus "$log" --json >"$log.json" 2>"$log.txt"
  fi
  status=$?
  local cases finding
  cases=$(field cases "$log.json")
  sed 's/.*"findings"://' "$log.json" >"$log.findings"
  finding="$(field kind "$log.findings") at case $(field found_at_case "$log.findings"), $(field elements "$log.findings") elements"
  case $status,$target in
    1,bugs/*) row "$target" ok "$finding" ;;
    0,bugs/*) row "$target" FAILED "not found in $cases cases" ;;
    1,*) row "$target" FAILED "$finding" ;;
    0,*) row "$target" ok "$cases cases, $(awk "BEGIN { printf \"%.0f\", $cases / $(field seconds "$log.json") }") a second" ;;
    124,*) row "$target" FAILED "no time was left" ;;
    *) row "$target" FAILED "exit status $status: $(grep -m 1 '^offstride:' "$log.txt")" ;;
  esac
}

# use NAME STATUS LIMIT ARGUMENTS... checks that a command ends with the status.
use() {
  local name=$1 want=$2 limit=$3 log=$logs/${1//[ \/]/-} status
  shift 3
  within "$limit" "$@" --json >"$log.json" 2>"$log.txt"
  status=$?
  if ((status == want)) && ! grep -q '"interrupted": *true\|taken out of use' "$log.json"; then
    row "$name" ok "$(field cases "$log.json") cases"
  else
    row "$name" FAILED "exit status $status, want $want; see $log.*"
  fi
}

# go_fuzz NAME runs one of the Fuzz targets under go test -fuzz. It asks for a count, and starts with
# no cached inputs, because compiling or replaying those could use up a time limit.
go_fuzz() {
  local log=$logs/$1 limit=$((budget - SECONDS))
  if ((limit > 0)) && (cd "$here/.." && OFFSTRIDE_TEST_DEVICE=$kind OFFSTRIDE_TEST_GPUS=$gpus OFFSTRIDE_TEST_CORPUS=$log \
    timeout --kill-after 15 "$limit" go test ./fuzz -v -run '^$' -fuzz "^$1\$" -fuzztime "$((100 + 25 * seconds))x" \
    -args -test.fuzzcachedir="$log.cache") >"$log.txt" 2>&1 &&
    grep -q "ran on $kind" "$log.txt" && grep -q 'execs: [1-9]' "$log.txt"; then
    row "go test -fuzz $1" ok "$(grep -o 'execs: [0-9]*' "$log.txt" | tail -n 1)"
  else
    row "go test -fuzz $1" FAILED "see $log.txt"
  fi
}

# check_uses tries replay, soak and go test on the targets that held.
check_uses() {
  local target folder name correct=()
  for target in "${held[@]}"; do
    folder=${target//\//-}
    if [[ $target == bugs/* ]]; then
      use "replay $target" 1 20 replay "$target" --corpus "$logs/$folder"
      continue
    fi
    correct+=("$target")
    if [[ -d $here/../testdata/corpus/$folder ]]; then
      use "replay $target" 0 60 replay "$target" "$here/../testdata/corpus/$folder" --corpus "$logs/$folder"
    fi
  done
  ((${#correct[@]})) || return
  use soak 0 $((seconds + 45)) soak "${correct[@]}" --time "${seconds}s" --corpus "$logs/soak"
  if ! command -v go >/dev/null || [[ ! -f $here/../fuzz/targets_test.go ]]; then
    echo "go test -fuzz is not checked: it needs Go and a checkout" >&2
    return
  fi
  for name in kernels/scatter_add:FuzzScatterAdd kernels/conv:FuzzConv kernels/while:FuzzWhile kernels:FuzzGraph; do
    if [[ " ${correct[*]} " == *" ${name%:*} "* ]]; then go_fuzz "${name#*:}"; fi
  done
}

within 90 doctor --self-test | tee "$logs/doctor.txt"
case ${PIPESTATUS[0]} in
  0) row self-test ok "$(grep -c '^  ok ' "$logs/doctor.txt") checks" ;;
  2) exit 2 ;;
  77) exit "$without_gpu" ;;
  *)
    grep -q '^self-test on' "$logs/doctor.txt" || exit 3
    row self-test FAILED "see above"
    ;;
esac

if ((${#targets[@]} == 0)); then
  # The error for an unknown target lists the bundled ones.
  mapfile -t twins < <("$offstride" fuzz bugs 2>&1 | grep -o 'bugs/[a-z0-9-]\{1,\}')
  ((${#twins[@]})) || row twins FAILED "this binary lists none"
  targets=(kernels/scatter_add kernels/conv kernels/while kernels "${twins[@]}")
fi

echo "compiling ${#targets[@]} targets" >&2
for target in "${targets[@]}"; do
  while (($(jobs -pr | wc -l) >= $(nproc))); do wait -n; done
  within 150 fuzz "$target" --cases 1 --seed 1 --jobs 1 --corpus "$logs/compile" >/dev/null 2>&1 &
done
wait
held=() kind=
for target in "${targets[@]}"; do
  before=$failures
  check_target "$target"
  if ((failures == before)); then held+=("$target") kind=$(field device "$logs/${target//\//-}.json"); fi
done
searches=("${rows[@]}") rows=()
check_uses
rows+=("${searches[@]}")

printf '\n%s\n' "$(grep '^self-test on' "$logs/doctor.txt" | sed 's/^self-test on/GPU:/')"
printf '%-34s %-7s %s\n' check result detail
printf '%s\n' "${rows[@]}"
echo "$failures failed, in $SECONDS seconds; reports are in $logs"
((failures == 0))
