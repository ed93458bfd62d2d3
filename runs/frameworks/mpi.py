"""Makes plain `mpirun python train.py` work. The launcher reaches the other replicas through their agents."""

from collections.abc import Iterator
from ipaddress import IPv4Address

from accounts.errors import Problem
from jobstore.spec import JobSpec
from runs.frameworks.framework import Framework
from runs.frameworks.gang import Gang
from runs.frameworks.scene import IDLE, Scene, Setup
from runs.frameworks.success import Success, ranks_of
from runyard.agent.channel.peers import OWN_VARIABLES_PROGRAM, SSH_PROGRAM, TOOLS

LAUNCHER = "launcher"
HOSTFILE, HYDRA_HOSTFILE = f"{TOOLS}/hostfile", f"{TOOLS}/hostfile.hydra"
POD_INTERFACE = "eth0"

# Replicas on one machine share its loopback, but neither its memory nor its processes.
# Open MPI's daemons choose for themselves: version 5 refuses the loopback where there is any other interface.
_ON_ONE_MACHINE = {
    "OMPI_MCA_mpi_yield_when_idle": "1",  # it cannot know that they share cores, and would spin on them
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "tcp,self",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "UCX_TLS": "tcp,self",
    "UCX_NET_DEVICES": "lo",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
    "GLOO_SOCKET_IFNAME": "lo",
}


def launcher_rank(spec: JobSpec) -> int:
    return next(iter(ranks_of(spec, LAUNCHER)), 0)


def hosts_of(spec: JobSpec, gang: Gang) -> list[str]:
    """By rank. On one machine they are loopback addresses, of which MPI takes only the first for its own."""
    if len(gang.members) == 1:
        return ["localhost"]
    if not gang.shares_a_network:
        return [member.address for member in gang.members]
    first, count = launcher_rank(spec), len(gang.members)
    return [str(IPv4Address("127.0.0.1") + (rank - first) % count) for rank in range(count)]


def host_files(spec: JobSpec, gang: Gang, slots: str | None = None) -> dict[str, str]:
    """A replica has a slot for each GPU, or one. The role `launcher` has none, unless it is alone."""
    every = list(zip(hosts_of(spec, gang), gang.members, strict=True))
    working = [(host, member) for host, member in every if member.role != LAUNCHER] or every
    counts = {host: slots or member.cards or 1 for host, member in working}
    return {
        HOSTFILE: "".join(f"{host} slots={count}\n" for host, count in counts.items()),
        HYDRA_HOSTFILE: "".join(f"{host}:{count}\n" for host, count in counts.items()),
        f"{TOOLS}/discover_hosts.sh": '#!/bin/sh\ncat "${0%/*}/hostfile.hydra"\n',
    }


def setup(scene: Scene) -> Setup:
    spec, gang = scene.spec, scene.gang
    role = spec.roles.get(scene.role)
    launches = gang.rank == launcher_rank(spec)
    has_own_command = role and role.command and scene.role != gang.members[launcher_rank(spec)].role
    return Setup(
        env={"RUNYARD_HOSTFILE": HOSTFILE, **_open_mpi(), **_hydra(gang)}
        | (_ON_ONE_MACHINE if gang.shares_a_network and len(gang.members) > 1 else {}),
        command=None if launches or has_own_command else IDLE,
        files=host_files(spec, gang),
    )


def _open_mpi() -> dict[str, str]:
    """Version 4 reads the OMPI_MCA names, and the launcher of version 5 the PRTE_MCA ones."""
    return {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_orte_default_hostfile": HOSTFILE,
        "PRTE_MCA_prte_default_hostfile": HOSTFILE,
        "OMPI_MCA_plm_rsh_agent": SSH_PROGRAM,
        "PRTE_MCA_plm_ssh_agent": SSH_PROGRAM,
        # Only the launcher knows where the others listen.
        "OMPI_MCA_plm_rsh_no_tree_spawn": "1",
        "PRTE_MCA_plm_ssh_no_tree_spawn": "1",
        "OMPI_MCA_orte_fork_agent": OWN_VARIABLES_PROGRAM,
        "PRTE_MCA_odls_base_exec_agent": OWN_VARIABLES_PROGRAM,
        # Replicas that share a node would all be bound to its first cores.
        "OMPI_MCA_hwloc_base_binding_policy": "none",
        "PRTE_MCA_hwloc_default_binding_policy": "none",
    }


def _hydra(gang: Gang) -> dict[str, str]:
    """The launcher of MPICH and of Intel MPI."""
    interface = "lo" if gang.shares_a_network else POD_INTERFACE  # others cannot resolve a pod's short name
    return {
        "HYDRA_HOST_FILE": HYDRA_HOSTFILE,
        "I_MPI_HYDRA_HOST_FILE": HYDRA_HOSTFILE,
        "HYDRA_LAUNCHER": "ssh",
        "I_MPI_HYDRA_BOOTSTRAP": "ssh",
        "HYDRA_LAUNCHER_EXEC": SSH_PROGRAM,
        "I_MPI_HYDRA_BOOTSTRAP_EXEC": SSH_PROGRAM,
        "HYDRA_IFACE": interface,
        "I_MPI_HYDRA_IFACE": interface,
        # Or each rank would get the launcher's variables in place of its own replica's.
        "HYDRA_ENV": "none",
        "I_MPI_HYDRA_BRANCH_COUNT": str(len(gang.members)),
    }


def problems(spec: JobSpec) -> Iterator[Problem]:
    if (count := len(ranks_of(spec, LAUNCHER))) > 1:
        cure = "Give the other replicas the role worker."
        yield Problem(f"A run has one launcher, not {count}.", "roles.launcher.replicas", cure)


def host_name_warnings(spec: JobSpec) -> tuple[str, ...]:
    """For a launch where local runs have no sandbox."""
    if spec.framework != "mpi" or len(ranks_of(spec)) == 1:
        return ()
    return (
        "Without the sandbox the replicas share a host name, so Open MPI 5 hangs. Use one replica with it.",
    )


FRAMEWORK = Framework(setup, problems, success=lambda spec: Success({launcher_rank(spec)}))
