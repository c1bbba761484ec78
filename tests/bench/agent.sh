#!/bin/sh
# An agent of two processes that uses no CPU until it is signalled.
#   USR1: take a step. USR2: edit a file. ALRM: commit and finish. VTALRM: give the task up.
# A step is new lines for `agent.sh screen`, and a commit for `agent.sh commit`. With Claude
# Code's arguments, it is a tool call in a transcript of Claude Code's format.
[ "$1" = --version ] && exit
kind=$1 steps=0
while [ $# -gt 0 ]; do
    if [ "$1" = --session-id ]; then
        kind=transcript transcript=$HOME/.claude/projects/$GT_POLECAT/$2.jsonl
        mkdir -p "${transcript%/*}"
    fi
    shift
done

lines() {
    for line in "$@"; do
        echo "src/part$line/file$steps.py::test_case_$line PASSED, wrote build/out$steps.o [$line%]"
    done
}

screen() { lines 1 2 3 4 5; }

commit() { git -c maintenance.auto=false commit -q --allow-empty -m "Step $steps"; }

# Each call is a new one, since an agent that repeats itself is not healthy.
transcript() {
    input='{"command":"make part'$steps'"}'
    call='{"type":"tool_use","id":"call'$steps'","name":"Bash","input":'$input'}'
    usage='"usage":{"input_tokens":900,"output_tokens":40}'
    result='{"type":"tool_result","tool_use_id":"call'$steps'","content":"'$output'"}'
    {
        echo '{"type":"assistant","message":{"id":"m'$steps'",'"$usage"',"content":['"$call"']}}'
        echo '{"type":"user","version":"2.1.358","message":{"content":['"$result"']}}'
    } >>"$transcript"
}

answer() { printf . >>"$HOME/answers"; }

trap 'steps=$((steps + 1)); $kind; answer' USR1
trap 'echo more >>src/part0/file0.py; answer' USR2
trap 'echo done >"$GT_POLECAT.txt"; git add -A; git commit -qm Finish; gt done' ALRM
trap 'gt done --status DEFERRED' VTALRM

lines 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25
lines 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50
if [ "$kind" = transcript ]; then
    output=$(printf '%0500d' 0)
    echo '{"type":"user","version":"2.1.358","message":{"content":"Do the task"}}' >"$transcript"
    printf '────────────────────\n❯ '
fi
sleep 100000 &
echo $$ >"$HOME/pid-$GT_SPAWN_ID"
while [ -t 0 ]; do read -r _; done
