"""Hosts behind a jump host or a proxy command. Only a failure that is shown to be a host's own may count against it."""

import time

from tests.lab import PASSWORD, wait_for

TIMEOUT_LINE = (
    "[rank0]:[E ProcessGroupNCCL.cpp:616] [Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=5, "
    "OpType=ALLREDUCE, NumelIn=1, NumelOut=1, Timeout(ms)=600000) ran for 600001 milliseconds before timing out.\n"
)
QUICK = {"ANSIBLE_TIMEOUT": "4"}


def with_jump_hosts(make_lab, count, jumps=1):
    """A lab, its nodes, and its jump hosts. Each node's log shows a timeout, which makes a dead peer a suspect."""
    lab = make_lab(count + jumps)
    for host in lab.hosts:
        host.write("/scratch/job.log", TIMEOUT_LINE)
    return lab, lab.hosts[:count], *lab.hosts[count:]


def route(lab, **variables):
    lab.inventory.write_text("".join(f"{name} {given}\n" for name, given in variables.items()))


def via(jump):
    return f"ansible_ssh_common_args='-o ProxyJump={jump.name}'"


def blames(play):
    def blame(host):
        if host["status"] == "ok":
            return "ok"
        return "route" if host["route_problem"] else "access" if host["access_denied"] else "dead"

    return {name: blame(host) for name, host in play.report["hosts"].items()}


def scrape(lab, *arguments, env=None, **variables):
    return lab.play(
        "scrape_faults", *arguments, paths="/scratch", kernel_log=False, env=QUICK | (env or {}), **variables
    )


def test_dead_nodes_are_told_from_refusals_by_every_way_in(make_lab, fast_path):
    lab, (well, closed, cut), jump = with_jump_hosts(make_lab, 3)
    closed.stop_sshd()
    cut.cut(silent_to=[jump])
    lab.configure_ssh(f"Host config-*\nProxyJump {jump.name}\nHost config-* {jump.name}\nLogLevel QUIET")
    ways = {
        "config": "",
        "args": f"ansible_ssh_common_args='-q -J root@{jump.address}:22'",
        "relay": f"ansible_ssh_common_args='-o ProxyCommand=\"ssh {jump.name} socat - TCP:%h:%p 2>/dev/null\"'",
        "chain": f"ansible_ssh_common_args='-J {jump.name},{well.name}'",
        "forward": f"ansible_ssh_common_args='-o LogLevel=ERROR -o ProxyCommand=\"ssh -qW %h:%p {jump.name}\"'",
    }
    ways = ways if fast_path else {"config": ""}
    hosts, expected = {}, {}
    for way, given in ways.items():
        for kind, host, user, blame in [
            ("well", well, "root", "ok"),
            ("closed", closed, "root", "dead"),
            ("cut", cut, "root", "dead"),
            ("refusing", well, "stranger", "access"),
        ]:
            lab.configure_ssh(f"Host {way}-{kind}\nHostName {host.address}")
            hosts[f"{way}-{kind}"], expected[f"{way}-{kind}"] = f"ansible_user={user} {given}", blame
    # That the jump host reaches others proves nothing about a command that it lacks.
    hosts[well.name] = f"ansible_ssh_common_args='-o ProxyCommand=\"ssh {jump.name} absent %h %p\"'"
    expected[well.name] = "route"
    route(lab, **hosts)

    play = scrape(lab, fast_path=fast_path)

    assert blames(play) == expected
    assert play.statuses["config-closed"] == play.statuses["config-cut"] == "unreachable"
    assert "Connection refused (tried through the jump host node04" in play.report["hosts"]["config-closed"]["reason"]


def test_a_shared_connection_to_the_jump_host_hides_no_refusal_to_forward(make_lab):
    lab, (well, closed, barred), jump = with_jump_hosts(make_lab, 3)
    closed.stop_sshd()
    jump.restart_sshd(f"PermitOpen {well.name}:22 {closed.name}:22")
    lab.configure_ssh(f"Host {jump.name}\nControlMaster auto\nControlPersist 60\nControlPath {lab.dir}/shared-way")
    route(lab, **{host.name: via(jump) for host in (well, closed, barred)})
    assert blames(scrape(lab)) == {well.name: "ok", closed.name: "dead", barred.name: "route"}


def test_every_host_behind_a_busy_jump_host_is_read(make_lab):
    lab, (node,), jump = with_jump_hosts(make_lab, 1)
    jump.restart_sshd(key_lookup="sleep 0.5")
    node.restart_sshd("MaxStartups 100")
    # Each name gets a connection of its own.
    lab.configure_ssh(f"Host gpu*\nHostName {node.address}\nProxyJump {jump.name}")
    route(lab, **{f"gpu{number:02}": "" for number in range(32)})

    play = lab.play("collect_traces", paths="/scratch")

    assert set(play.statuses.values()) == {"ok"}
    assert 32 <= jump.sshd_log().count("Accepted publickey") < 48


def test_a_jump_host_that_fails_accuses_nobody_and_is_not_hammered(make_lab):
    lab, (node,), refusing, closed, cut, narrow, no_forwarding = with_jump_hosts(make_lab, 1, jumps=5)
    refusing.restart_sshd("DenyUsers root")
    closed.stop_sshd()
    cut.cut()
    narrow.restart_sshd("MaxStartups 1", key_lookup="sleep 0.2")
    no_forwarding.restart_sshd("AllowTcpForwarding no")
    lab.configure_ssh(f"Host *-*\nHostName {node.address}")
    groups = {"refusing": (refusing, 10), "closed": (closed, 2), "cut": (cut, 3), "narrow": (narrow, 4)}
    hosts = {f"{name}-{number}": via(jump) for name, (jump, count) in groups.items() for number in range(count)}
    hosts |= {"barred-0": via(no_forwarding), "broken-0": "ansible_ssh_common_args='-o ProxyCommand=false'"}
    hosts["chain-0"] = f"ansible_ssh_common_args='-J {node.name},{closed.name}'"
    route(lab, **hosts)

    play = scrape(lab)

    assert blames(play) == {name: "ok" if name.startswith("narrow") else "route" for name in hosts}
    assert play.report["verdict"]["suspects"] == []
    assert f"refusing-[0-9]: the jump host {refusing.name} refused the login" in play.output
    reasons = dict.fromkeys(["closed", "cut", "chain"], "does not answer") | {"barred": "does not pass"}
    for name, words in reasons.items():
        assert words in play.report["hosts"][f"{name}-0"]["reason"]
    assert refusing.sshd_log().count("not allowed because listed in DenyUsers") <= 6


def test_a_node_that_is_dead_behind_a_jump_host_is_a_suspect_even_with_a_password(make_lab):
    lab, nodes, jump = with_jump_hosts(make_lab, 4)
    nodes[2].stop_sshd()
    route(lab, **{node.name: f"{via(jump)} ansible_user=root ansible_password={PASSWORD}" for node in nodes})
    assert scrape(lab).report["verdict"]["suspects"] == ["node03"]


def test_a_job_is_not_blamed_on_a_member_whose_jump_host_died(make_lab):
    lab, nodes, jump = with_jump_hosts(make_lab, 3)
    route(lab, node01="", node02="", node03=via(jump))
    command = "touch /scratch/up; until [ -e /shared/go ]; do sleep 0.1; done; [ $NODE_RANK != 0 ] && sleep 60"
    process = lab.start(
        "run_job", job_command=command, job_retries=0, job_dump_time=0, timeout=6, launch_silence=4, env=QUICK
    )
    wait_for(lambda: all((node.scratch / "up").exists() for node in nodes))
    time.sleep(1)
    jump.halt()
    (lab.shared / "go").touch()

    play = lab.finish(process)

    assert blames(play)["node03"] == "route"
    assert play.report["verdict"]["suspects"] == []
    assert play.report["job"]["status"] == "failed"


def test_bisect_leaves_out_a_node_whose_jump_host_is_dead(make_lab):
    lab, _, jump = with_jump_hosts(make_lab, 3)
    jump.stop_sshd()
    route(lab, node01="", node02="", node03=via(jump))
    play = lab.play("bisect", bisect_command="true")
    assert play.report["bisect"]["suspects"] == play.report["verdict"]["suspects"] == []
    assert "the jump host node04 does not answer" in play.output
