"""Run a round of launches: commands on disjoint sets of nodes, all at once, each under a time limit.

A round lives in a folder on the controller, so nothing passes through Ansible's variables and an interrupted run
picks it up again. An action that runs once creates it:

    options = launch_options(run)                                   # model.Options: the launcher, Slurm's arguments
    launches = [Launch("trial-007", "./test.sh", ["gpu01", "gpu02"], time_limit=900)]
    Round.create(folder, launches, options)                         # the same launches again: the same round

The play then runs it, with every member among the play's live hosts:

    - ansible.builtin.include_role: {name: gpuops.triage._launch}
      vars: {__launch_folder: "{{ planned.folder }}"}

and a later action reads `Round(folder).outcomes()`: a LaunchRecord for each launch, by id. Running a finished round
again starts nothing, and running one that is under way attaches to it.

The `slurm` and `controller` launchers mostly need no host. An action can save the role's tasks with

    visit = driver.advance(Round(folder), task_vars, say, run.is_lost)

which is the role's own step on the controller: it blocks for as long as it can do without the hosts, and returns the
members that the role still has to visit. When there are none, the outcomes are ready.

| File | Job |
|---|---|
| model | Launch, Options and LaunchRecord |
| options | A run's variables as Options |
| round | A round's folder |
| driver | The step on the controller |
| script | The environment and shell text that a launch runs with |
| hosts | The `hosts` launcher, and the step on each member |
| local, detached, srun | The `controller` and `slurm` launchers, and their supervisors on the controller |
| slurm_job | What has become of a Slurm job, and how it is ended |
| slurm_nodes | What Slurm calls the hosts, and which of them it would not use |
| looks | When the members of a launch are looked at: after long silence, and before it is ended |
| progress | What the operator sees |
| outcome | From what the supervisors saw to a LaunchRecord |
"""
