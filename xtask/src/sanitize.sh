#!/bin/sh
# Usage: sanitize [FILTER]
#
# Runs each case of the conformance suite on cuda:0 under compute-sanitizer's memcheck and leak check,
# with the memory cache off. Each case's output goes to the folder gpu-rt-sanitized.
suite=$(dirname "$0")/conformance
logs=gpu-rt-sanitized
export GPU_RT_REQUIRE=cuda

# Usage: check CASE
check() {
    # Failing calls are left out, since the suite makes many on purpose.
    timeout "${PATIENCE:-600}" compute-sanitizer --tool memcheck --leak-check full --report-api-errors no \
        --target-processes all --error-exitcode 1 "$suite" --exact "$1" >"$logs/$1" 2>&1
}

if [ "${1-}" = --case ]; then
    start=$(date +%s)
    if ! GPU_RT_MEMORY_CACHE=off GPU_RT_TEST_SANITIZED=1 check "$2"; then result=FAILED
    elif grep -q ' 1 passed' "$logs/$2"; then result=clean
    else result=skipped
    fi
    echo "$result $2 ($(($(date +%s) - start)) s)"
    exit
fi

mkdir -p "$logs" || exit
# With the cache on and never trimmed, there must be a leak to report.
canary=cuda:0::launch::saxpy_matches_rust
check $canary
grep -q 'Leaked' "$logs/$canary" || { cat "$logs/$canary"; echo 'The leak check does not work here.'; }

"$suite" --list "cuda:0::${1-}" | sed -n 's/: test$//p' | xargs -P "${JOBS:-8}" -n 1 "$0" --case | tee "$logs/results"
cut -d ' ' -f 1 "$logs/results" | sort | uniq -c
grep -q '^clean' "$logs/results" && ! grep '^FAILED' "$logs/results"
