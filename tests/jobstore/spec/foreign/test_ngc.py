import json
import random
import re

import pytest

from accounts.errors import Refused
from jobstore.spec import read_job_file
from jobstore.spec.foreign.reading import Supplied

JOB = "ngc batch run -n owls -i lab/owl:1 -in dgxa100.80g.2.norm --result /results"


def read(text, **supplied):
    return read_job_file(text, "job.sh", Supplied(**supplied))


def refusal(text, **supplied):
    with pytest.raises(Refused) as caught:
        read(text, **supplied)
    return "\n".join(map(str, caught.value.problems))


def test_flags_and_json_give_the_same_job():
    flags = read(
        f"{JOB} -d 'At night' -c 'python owls.py' --preempt RESUMABLE --total-runtime 1.5h "
        "--min-timeslice=10M --priority HIGH -w nest:nest:RO --datasetid 77:/data -p 8888 -p feed:7001/TCP "
        "--env-var A:b:c --secret wandb:key:WANDB_API_KEY --label birds,night"
    )
    body = {
        "name": "owls",
        "description": "At night",
        "dockerImageName": "lab/owl:1",
        "aceInstance": "dgxa100.80g.2.norm",
        "resultContainerMountPoint": "/results",
        "command": "python owls.py",
        "runPolicy": {
            "preemptClass": "RESUMABLE",
            "totalRuntimeSeconds": 5400.0,
            "minTimesliceSeconds": "600",
        },
        "jobPriority": "HIGH",
        "workspaceMounts": [{"id": "nest", "containerMountPoint": "/nest", "mountMode": "RO"}],
        "datasetMounts": [{"id": 77, "containerMountPoint": "/data"}],
        "publishedContainerPorts": [8888],
        "portMappings": [{"name": "feed", "containerPort": 7001, "protocol": "TCP"}],
        "envs": [{"name": "A", "value": "b:c"}],
        "userSecretsSpec": [{"name": "wandb", "keysSpec": [{"keyName": "key", "envName": "WANDB_API_KEY"}]}],
        "userLabels": ["birds", "night"],
    }
    expected = {
        "name": "owls",
        "description": "At night",
        "code": None,
        "image": "nvcr.io/lab/owl:1",
        "command": "python owls.py",
        "resources": {"gpus": 2, "gpu_type": "A100"},
        "env": {"A": "b:c"},
        "secrets": ["WANDB_API_KEY"],
        "ports": [8888, 7001],
        "time_limit": "1h30m",
        "priority": "high",
        "preemptible": True,
        "min_slice": "10m",
        "tags": ["birds", "night"],
        "platform": "ngc",
        "output_path": "/results",
    }
    for file in flags, read(json.dumps(body)), read(json.dumps({"jobDefinition": body}, indent="\t")):
        data = file.spec.to_data()
        assert sorted(data.pop("mounts"), key=lambda mount: mount["path"]) == [
            {"dataset": "77", "path": "/data"},
            {"workspace": "nest", "path": "/nest", "read_only": True},
        ]
        assert data == expected


@pytest.mark.parametrize(
    "text",
    [
        "ngc bc job run \\ -n owls \\ -i lab/owl:1 \\ -in ngcv1 \\ -c \"cd a && \\ go 'x y'\"",
        "\ufeffngc batch run \\ \r\n -n owls -i lab/owl:1 \\\r\n -in ngcv1 -c \"cd a && go 'x y'\"\r\n",
        "$ ngc batch run –name\u00a0“owls” —image lab/owl:1 -in ngcv1 -c “cd a && go ‘x y’”",
        "```bash\n/opt/cli/ngc base-command job run --name=owls -i lab/owl:1 -in ngcv1 "
        "--command \"cd a && go 'x y'\"\n```",
        "ngc batch run -n owls\n -i lab/owl:1\n -in ngcv1 \\\n -c \"cd a && go 'x y'\"",
        'C="cd a && go \'x y\'"\necho "ngc batch run -n owls -i lab/owl:1 -in ngcv1 -c \\"$C\\"" | bash',
        "if [ $# -eq 0 ]; then exit; else\n"
        "id=$(ngc batch run -n owls -i lab/owl:1 -in ngcv1 -c \"cd a && go 'x y'\" | head -1)\nfi",
    ],
    ids=["joined", "windows", "word processor", "markdown", "lost backslashes", "piped", "guarded"],
)
def test_a_script_as_people_keep_it_reads_like_a_clean_one(text):
    assert (
        read(text).spec == read("ngc batch run -n owls -i lab/owl:1 -in ngcv1 -c \"cd a && go 'x y'\"").spec
    )


def test_unset_variables_and_placeholders_wait_for_var_and_the_jobs_own_are_left():
    text = 'ngc batch run -i <your image> -in dgx1v.16g.${GPUS:-1}.norm -c "go $1 ${USER} \\$USER"'
    assert [entry.split(" is ")[0] for entry in read(text).spec.unfinished] == [
        "-c: ${1}",
        "-c: ${USER}",
        "-i: <your image>",
    ]
    spec = read(text, variables={"1": "fast", "USER": "ann", "GPUS": "4", "your_image": "lab/owl"}).spec
    assert (spec.command, spec.image, spec.resources.gpus) == ("go fast ann $USER", "nvcr.io/lab/owl", 4)
    assert not spec.unfinished


def test_an_instance_tells_its_gpus_even_while_its_memory_is_unset():
    spec = read("ngc batch run -i lab/owl -c go -in dgx1v.${MEMORY}g.4.norm.beta").spec
    assert (spec.resources.to_data(), len(spec.unfinished)) == ({"gpus": 4, "gpu_type": "V100"}, 1)


def test_nothing_in_a_script_is_run(tmp_path):
    touch = f"touch {tmp_path}/ran"
    spec = read(f'{touch}\nX=`{touch}`\n{JOB} --label "on_$({touch})" -c "go $X $({touch})"').spec
    assert not list(tmp_path.iterdir())
    assert len(spec.unfinished) == 2
    assert spec.tags == ("on",)


def test_one_of_several_jobs_is_chosen_by_name_or_number():
    text = f"{JOB} -c one\n# {JOB} -c retired\nngc workspace list\n{JOB.replace('owls', 'larks')} -c two"
    assert "1: owls; 2: larks" in refusal(text)
    assert read(text, choice="larks").spec.command == read(text, choice="2").spec.command == "two"


def test_a_loop_is_one_job_with_its_variable_to_supply():
    text = f'for LR in 0.1 0.2; do\n{JOB} -c "go $LR"\ndone'
    assert "changes in a loop (0.1 0.2). Supply it with --var LR=" in read(text).spec.unfinished[0]
    assert read(text, variables={"LR": "0.2"}).spec.command == "go 0.2"


def test_a_credential_in_a_variable_of_the_script_becomes_a_secret():
    key = "0123456789abcdef" * 2
    file = read(
        f'WANDB_TOKEN={key}\n{JOB} --apikey k{key[::-1]} --env-var DB_PASSWORD:a\\$b -c "login $WANDB_TOKEN"'
    )
    assert file.secrets == {"WANDB_TOKEN": key, "DB_PASSWORD": "a$b"}
    assert file.spec.command == 'login "${WANDB_TOKEN}"'
    assert key not in repr(file) and key[::-1] not in repr(file)


def test_the_first_of_several_replicas_runs_the_command_unless_they_are_parallel():
    spec = read(f"{JOB} -c 'bcprun -c go' --replicas 3 --array-type PYTORCH").spec
    assert (spec.nodes, spec.framework) == (3, "mpi")
    assert not spec.unfinished
    assert read(f"{JOB} -c go --replicas 3 --array-type PARALLEL").spec.framework == "none"


@pytest.mark.parametrize(
    "flag",
    [
        *("--order 7", "--network INFINIBAND", "--topology-constraint pack", "--ace west", "--team t"),
        *("--min-availability 1", "--experiment-name e", "--lock-label", "--waitend", "--shell", "--novel 1"),
        *("--min-timeslice 3h", "-p dns:53/UDP", "--datasetid 7:no-mount", "--env-var a.b:c", "--clone 12"),
        *("--use-image-entrypoint", "--preempt RESTARTABLE"),
    ],
)
def test_what_is_not_honoured_is_named(flag):
    assert any(f"job.sh:2: {flag.split()[0]}: " in each for each in read(f"{JOB} -c go \\\n{flag}").warnings)


@pytest.mark.parametrize(
    "flag",
    [
        *("--total-runtime 3600", "--total-runtime 30m1h", "--replicas two", "--name again", "-w nest"),
        *("--env-var A=b", "-p 70000", "--priority SOON", "--description two words", "--replicas"),
    ],
)
def test_what_cannot_be_read_is_refused_by_its_flag(flag):
    assert f"job.sh:2: {flag.split()[0]}: " in refusal(f"{JOB} -c go \\\n{flag}")


def test_no_script_crashes_the_reader():
    rng = random.Random(7)
    pieces = [
        *"\"'`\\\n\n;|&(){}<>#$= “",
        *(
            "${",
            "$(",
            "$((",
            "<<",
            "<<E\n",
            "\nE\n",
            "a=",
            "a=(",
            "$a",
            "$1",
            "$@",
            "${a[@]}",
            "${a:-",
            " && ",
        ),
        *re.findall(r"\S+ ", "if then elif else fi for in do done while case esac ;; function "),
        *re.findall(r"\S+ ", "eval read shift [ ] [[ ]] -z == echo cat bash f() -c -w -p --label "),
        *(" --env-var ", " --replicas ", " --secret ", f"\n{JOB} "),
    ]
    read_well = 0
    for _ in range(600):
        before, after = ("".join(rng.choices(pieces, k=rng.randrange(9))) for _ in range(2))
        try:
            read_well += bool(read(f"{before}\n{JOB} {after}").spec.to_yaml().encode())
        except Refused as refused:
            assert all(str(problem).encode() for problem in refused.problems)
    assert read_well > 40


@pytest.mark.parametrize(
    "text",
    [
        f"id=`{JOB} -c 'python owls.py' | grep Id`",
        f"NGC_BIN=~/bin/ngc\n$NGC_BIN {JOB[4:]} -c 'python owls.py'",
        f"""ngc=/opt/ngc\nid=$("${{ngc}}" {JOB[4:]} -c 'python owls.py')""",
        f"""ngc --org "${{ORG}}" {JOB[4:]} -c 'python owls.py'""",
    ],
)
def test_a_job_is_found_however_the_program_is_called(text):
    assert read(text).spec == read(f"{JOB} -c 'python owls.py'").spec


def test_a_time_stamp_in_the_name_does_not_hold_up_the_launch():
    text = "NAME=owls-$(date +%s)\n" + JOB.replace("-n owls", '-n "$NAME"') + " -c go"
    file = read(text)
    assert (file.spec.name, file.spec.unfinished) == ("owls", ())
    assert any("-n: The script is never run" in warning for warning in file.warnings)
    assert read(text, variables={"NAME": "owls-7"}).spec.name == "owls-7"


def test_a_datasets_id_written_with_a_point_is_the_same_id():
    body = {"aceInstance": "cpu.x86.tiny", "datasetMounts": [{"id": 77.0, "containerMountPoint": "/data"}]}
    assert read(json.dumps(body)).spec.mounts[0].dataset == "77"
