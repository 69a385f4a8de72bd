"""A run's variables, as the options that a round keeps."""

from __future__ import annotations

from ...run.state import Run
from ...settings.common import HostSettings
from ...settings.launch import Launching, SrunSettings
from .model import Options, SlurmOptions


def launch_options(run: Run) -> Options:
    given, srun = run.settings(Launching), run.settings(SrunSettings)
    return Options(
        launcher=given.launcher,
        directory=given.launch_dir,
        workdir=given.launch_workdir or "",
        env=given.launch_env,
        grace=given.launch_grace,
        silence=given.launch_silence,
        patience=run.settings(HostSettings).timeout,
        port=given.launch_port or 0,
        slurm=SlurmOptions(
            partition=srun.partition or "",
            time=srun.time or "",
            cpus_per_task=srun.cpus_per_task or 0,
            gpus_per_node=srun.gpus_per_node or "",
            arguments=srun.args,
            queue_timeout=srun.queue_timeout,
        ),
    )
