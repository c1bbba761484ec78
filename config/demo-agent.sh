#!/bin/sh
# The scripted agents of `gt demo`. The first argument is the part to play.

finish() {
    git add --all && git commit --quiet --message "$1" && gt done
    exec sleep 1000
}

# A later attempt finds the earlier one's file, restored from the salvage.
is_second_attempt() {
    [ "$GT_POLECAT" != "$1" ] && [ -f "$1.txt" ]
}

sleep 1
case $1 in
tidy)
    echo "all done" >tidy.txt
    finish "Add tidy.txt"
    ;;
messy)
    echo "half a thought" >messy.txt
    gt done --status DEFERRED --message "I ran out of ideas."
    exec sleep 1000
    ;;
dozer)
    read -r nudge
    echo "woken by: $nudge" >dozer.txt
    finish "Add dozer.txt"
    ;;
spinner)
    is_second_attempt spinner && finish "Finish what the spinner began"
    echo "begun" >spinner.txt
    seconds=0
    while sleep 1; do
        seconds=$((seconds + 1))
        printf '\rThinking... %ss' "$seconds"
    done
    ;;
crasher)
    is_second_attempt crasher && finish "Finish what the crasher began"
    echo "begun" >crasher.txt
    sleep 2
    echo "out of memory"
    exit 1
    ;;
swarm)
    # The task's last word names a page. The menu breaks the tests the first time.
    page=$(awk '{print $NF}' "$GT_TASK_FILE")
    if [ "$page" = menu ] && [ ! -f menu.txt ]; then text=TODO; else text="the $page"; fi
    echo "$text" >"$page.txt"
    finish "Write the $page"
    ;;
esac
