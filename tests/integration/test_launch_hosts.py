from pathlib import Path

from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.launch.model import Launch

from tests.lab import wait_for

from .launching import finish, interrupt, plan, run, running, start

NODES = ["node01", "node02", "node03", "node04"]
AWAIT_GO = "until [ -e /shared/go ]; do sleep 0.1; done"
FIREWALL = "nft 'add table inet wall; add chain inet wall in { type filter hook input priority 0; }; {rule}'"


def drop_datagrams(host):
    host.sh(FIREWALL.replace("{rule}", "add rule inet wall in meta l4proto udp drop"))


def linked(lab):
    states = [path for host in lab.hosts for path in host.scratch.glob("triage-*/state.json")]
    return len(states) == len(lab.hosts) and all('"linked": true' in path.read_text() for path in states)


def test_launches_of_one_round_each_get_their_own_outcome_with_one_fork(make_lab):
    lab = make_lab(7)
    lab.write_inventory(node02="ansible_user=seashell", node03="ansible_user=admin ansible_become=true")
    # Each waits for the other, so both must have been started before either was waited for.
    meet = "touch /shared/$TRIAGE_HOST; until [ -e /shared/node01 -a -e /shared/node02 ]; do sleep 0.1; done"
    tell = 'echo "$TRIAGE_HOST $NODE_RANK/$NNODES $TRIAGE_NODES $MASTER_ADDR $GIVEN"; cat $TRIAGE_LAUNCH_DIR/note'
    leave = "(env -i setsid sleep 600 &)"
    current = plan(
        lab,
        [
            Launch(
                "good",
                f"{meet}; {tell}; {leave}",
                ["node02", "node01"],
                60,
                {"GIVEN": "{{ 6*7 }} $x"},
                0,
                {"note": "'%s"},
            ),
            Launch("bad", "[ $NODE_RANK = 1 ] && exit 7; sleep 600", ["node03", "node04"], 60, dump_time=0),
            Launch("hung", "trap '' TERM; sleep 600", ["node05"], 1),
            Launch("unready", "true", ["node06"], 60, setup="cd /nowhere"),
            Launch("dead", "true", ["node07"], 60),
        ],
    )
    lab.hosts[6].sh("kill $(pgrep -ox sshd)")

    outcomes = run(lab, current, "--forks=1")

    assert {name: outcome.status for name, outcome in outcomes.items()} == {
        "good": "pass",
        "bad": "fail",
        "hung": "time_limit",
        "unready": "launcher_error",
        "dead": "node_lost",
    }
    log = Path(outcomes["good"].members["node01"].log).read_text()
    assert log == "node01 1/2 node02,node01 node02 {{ 6*7 }} $x\n'%s"
    assert (outcomes["bad"].first_failed, outcomes["bad"].exit_status) == ("node04", 7)
    assert "/nowhere" in outcomes["unready"].reason
    assert outcomes["dead"].lost == ["node07"]
    assert [name for outcome in outcomes.values() for name in outcome.not_ended] == ["node07"]
    assert not any(running(host, "sleep 600") for host in lab.hosts)
    assert "GIVEN" not in (current.folder / "round.json").read_text().replace("$GIVEN", "")


def test_the_members_end_a_failed_job_without_the_controller_and_a_second_run_repeats_nothing(lab):
    command = f"echo >>/shared/starts; [ $NODE_RANK = 2 ] || exec sleep 600; {AWAIT_GO}; exit 3"
    current = plan(lab, [Launch("job", command, NODES, 0, dump_time=0)])
    process = start(lab, current)
    wait_for(lambda: linked(lab))
    interrupt(process)
    assert running(lab.hosts[0], "sleep 600")

    (lab.shared / "go").touch()

    wait_for(lambda: not any(running(host, "sleep 600") for host in lab.hosts))
    wait_for(lambda: not any(host.sh("pgrep python", check=False) for host in lab.hosts))
    outcome = run(lab, current)["job"]
    assert (outcome.status, outcome.first_failed, outcome.not_ended) == ("fail", "node03", {})
    assert (lab.shared / "starts").read_text() == "\n" * 4


def test_a_dropped_connection_and_a_new_firewall_end_nothing(lab):
    current = plan(lab, [Launch("job", AWAIT_GO, NODES, 100)])
    process = start(lab, current)
    wait_for(lambda: linked(lab))
    wait_for(lambda: current.note("started"))

    drop_datagrams(lab.hosts[2])
    for host in lab.hosts[:2]:
        host.sh("kill $(pgrep -P $(pgrep -ox sshd))")
    wait_for(lambda: not linked(lab))
    wait_for(lambda: current.note("next_word"))
    (lab.shared / "go").touch()

    outcomes, output = finish(lab, current, process)
    assert outcomes["job"].status == "pass"
    assert "job on node[01-04]: running, 0:00:" in output


def test_a_member_that_only_the_controller_cannot_reach_is_not_lost(lab):
    current = plan(lab, [Launch("job", AWAIT_GO, NODES, 100)], patience=1)
    process = start(lab, current)
    wait_for(lambda: linked(lab) and current.note("started"))

    lab.hosts[1].sh("kill $(pgrep sshd)")
    wait_for(lambda: current.note("hurry"))
    lab.hosts[1].spawn(f"/usr/sbin/sshd -f {lab.dir}/etc/sshd_config")
    wait_for(lambda: lab.hosts[1].sh("pgrep -x sshd", check=False))
    (lab.shared / "go").touch()

    outcome = finish(lab, current, process)[0]["job"]
    assert (outcome.status, outcome.not_ended, outcome.members["node02"].exit_status) == ("pass", {}, 0)


def test_behind_a_firewall_the_controller_carries_the_alarm_to_more_members_than_forks(lab):
    for host in lab.hosts:
        drop_datagrams(host)
    current = plan(lab, [Launch("job", "[ $NODE_RANK = 3 ] && exit 5; sleep 600", NODES, 0, dump_time=0)])

    outcome = run(lab, current, "--forks=2")["job"]

    assert (outcome.status, outcome.first_failed, outcome.not_ended) == ("fail", "node04", {})
    assert not any(running(host, "sleep 600") for host in lab.hosts)


def test_the_loss_of_the_first_member_is_noticed_and_the_cut_node_ends_its_own_part(lab):
    current = plan(lab, [Launch("job", "sleep 600", NODES, 0)])
    process = start(lab, current)
    wait_for(lambda: linked(lab) and current.note("started"))

    lab.hosts[0].cut()

    outcomes, output = finish(lab, current, process)
    assert (outcomes["job"].status, outcomes["job"].lost) == ("node_lost", ["node01"])
    assert list(outcomes["job"].not_ended) == ["node01"]
    assert "node01 stopped answering" in output
    wait_for(lambda: not any(running(host, "sleep 600") for host in lab.hosts))


def test_a_restarted_node_is_lost_and_a_killed_supervisor_is_a_launcher_error(make_lab):
    lab = make_lab(2)
    current = plan(lab, [Launch(host.name, "sleep 600", [host.name], 0) for host in lab.hosts])
    process = start(lab, current, "-e", "triage_timeout=10")
    wait_for(lambda: all(running(host, "sleep 600") for host in lab.hosts) and current.note("started"))

    lab.hosts[0].restart()
    lab.hosts[1].sh("kill -9 $(ps -o ppid= $(pgrep -xf 'sleep 600'))")

    outcomes, _ = finish(lab, current, process)
    assert (outcomes["node01"].status, outcomes["node01"].reason) == ("node_lost", "node01 restarted")
    assert (outcomes["node02"].status, outcomes["node02"].not_ended) == ("launcher_error", {})
    assert not running(lab.hosts[1], "sleep 600")
