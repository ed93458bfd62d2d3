"""On the second replica of a PARALLEL job, which starts its own share alone."""

import pytest

HOSTS = [{"name": f"worker-{n}", "host": f"host{n}", "address": "127.0.0.1"} for n in range(2)]
CHANNEL = {"key": "k", "rank": 1, "listens_to_network": False, "hosts": HOSTS, "launches": False}
ENV = {"NGC_ARRAY_SIZE": "2", "NGC_MASTER_ADDR": "host0", "NGC_MASTER_PORT": "4000"}
FAILED = "bcprun: rank 3 on worker-1 failed with exit code 7."
CASES = {
    "--npernode=2 -c 'printf \"$LOCAL_RANK $RANK $WORLD_SIZE\"'": (0, ["0 2 4", "1 3 4"]),
    "--nnodes 1 -c 'echo only on the first'": (0, []),
    "-e TO=/usr -w '$TO' -no_redirect -c 'pwd >&2'": (0, ["/usr"]),
    "-e NGC_PYTORCH_USE_ENV=0 -log logs -c echo && cat logs/rank_1.log": (0, ["--local_rank=0"] * 2),
    "-p 2 -c '((LOCAL_RANK)) && exit 7; sleep 600'": (7, [FAILED]),
    "-a -p 2 -c '((LOCAL_RANK)) && exit 7; sleep 0.1; echo lived'": (7, [FAILED, "lived"]),
    # What one leaves in the background is not waited for, quiet or not, and can still write.
    "-c 'sleep 600 & echo left'": (0, ["left"]),
    "-c 'while echo; do sleep 0.01; done &' > /dev/null": (0, []),
    "-c '(until [ -e go ]; do sleep 0.1; done; echo && touch wrote) &' && touch go && "
    "until [ -e wrote ]; do sleep 0.1; done": (0, []),
    "-n 3 -c true 2> said; (code=$?; tail -1 said; exit $code)": (
        2,
        ["bcprun: error: --nnodes must be from 1 to 2"],
    ),
}


@pytest.mark.slow
def test_bcprun_follows_its_flags_and_stops_at_the_first_failure(agent, server):
    command = "".join(f'bcprun {flags}; echo "ended $?"\n' for flags in CASES)
    assert agent.run(command, channel=CHANNEL | {"programs": ["bcprun"]}, env=ENV) == 0
    results, lines = [], []
    for line in server.lines:
        if line.startswith("ended "):
            results.append((int(line.split()[1]), sorted(lines)))
            lines = []
        else:
            lines.append(line)
    assert dict(zip(CASES, results, strict=True)) == CASES


@pytest.mark.slow
def test_on_one_replica_processes_start_as_its_own_children_would(agent, server):
    command = """
    export CUDA_VISIBLE_DEVICES=3 INDEX=wiki; unset GIVEN; umask 027; ulimit -Sn 321
    bcprun -b any -c 'echo $CUDA_VISIBLE_DEVICES $INDEX ${GIVEN-unset} $(umask) $(ulimit -n)'
    bcprun -p 2 -w /usr -l 'echo from $PWD' -c '-x NAME train'
    """
    channel = CHANNEL | {"programs": ["bcprun"], "rank": 0, "hosts": HOSTS[:1]}
    assert agent.run(command, channel=channel, env=ENV | {"NGC_ARRAY_SIZE": "1", "GIVEN": "yes"}) == 0
    assert server.lines[1:] == ["3 wiki unset 0027 321", "from /usr -np 2 -x NAME train"]
