#!/usr/bin/env bash
# Stands in for Base Command's bcprun: starts this replica's share of the processes.

refuse() {
    echo "bcprun: $1" >&2
    exit 2
}

nodes=$NGC_ARRAY_SIZE each=${NGC_NTASKS_PER_NODE:-1} folder=. cmd= launcher= async=
while (($#)); do
    flag=$1
    shift
    if [[ $flag == -*=* ]]; then
        set -- "${flag#*=}" "$@"
        flag=${flag%%=*}
    fi
    case $flag in
        -a | --async) async=1; continue ;;
        -d | --debug | -j | --jsonlogs | -no_redirect | --no_redirect) continue ;;
        -v | --version | -h | --help)
            echo "Runyard's bcprun: -c COMMAND [-n NODES] [-p PROCESSES] [-e NAME=VALUE] [-w FOLDER] [-l LAUNCHER] [-a]"
            exit ;;
    esac
    (($#)) || refuse "$flag needs a value."
    case $flag in
        -c | --cmd) cmd=$1 ;;
        -n | --nnodes) nodes=$1 ;;
        -p | --npernode) each=$1 ;;
        -e | --env) export "$1" || refuse "$flag takes NAME=VALUE." ;;
        -w | --workdir) folder=$1 ;;
        -l | --launcher) launcher=$1 ;;
        -log | --logdir) echo "bcprun: $flag is not used: the output goes to the run's log." >&2 ;;
        -b | --binding) echo "bcprun: $flag is not used: processes are not bound to cores." >&2 ;;
        *) refuse "$flag is not a flag." ;;
    esac
    shift
done

[[ $cmd ]] || refuse "--cmd is required."
[[ $each =~ ^[1-9][0-9]*$ ]] || refuse "--npernode must be 1 or more."
[[ $nodes =~ ^[1-9][0-9]*$ ]] && ((nodes <= NGC_ARRAY_SIZE)) || refuse "--nnodes must be from 1 to $NGC_ARRAY_SIZE."
((NGC_ARRAY_INDEX < nodes)) || exit 0
eval "cd \"$folder\"" || exit # it may use the variables of --env

if [[ $launcher ]]; then
    ((nodes == 1)) || refuse "$launcher cannot reach the other replicas."
    exec bash -c "$launcher -np $each $cmd"
fi

export MASTER_ADDR=$NGC_MASTER_ADDR MASTER_PORT=$NGC_MASTER_PORT WORLD_SIZE=$((nodes * each))
export GROUP_RANK=$NGC_ARRAY_INDEX NODE_RANK=$NGC_ARRAY_INDEX LOCAL_WORLD_SIZE=$each
[[ $NGC_PYTORCH_USE_ENV == 0 ]] && cmd+=' --local_rank=$LOCAL_RANK'

# Each process reports its status on a pipe, so the first failure is seen whenever it comes.
start() {
    set -m # a group for each, so that its children are stopped with it
    for ((rank = 0; rank < each; rank++)); do
        (
            trap : TERM INT # it must outlive the process, to report
            LOCAL_RANK=$rank RANK=$((GROUP_RANK * each + rank)) bash -c "$cmd" 4>&- 2>&5 5>&- </dev/null
            echo $? >&4
        ) 2>/dev/null &
        groups+=("-$!")
    done
    set +m
}

pipe=$(mktemp -u) && mkfifo "$pipe" && exec 4<>"$pipe" 5>&2 && rm "$pipe" || exit
groups=() result=0
trap 'kill -- "${groups[@]}" 2>/dev/null; wait; exit 143' TERM INT
start
for ((left = each; left > 0; left--)); do
    read -r status <&4
    ((result)) || result=$status
    if ((status)) && [[ ! $async ]]; then
        kill -- "${groups[@]}" 2>/dev/null
        break
    fi
done
wait 2>/dev/null
exit "$result"
