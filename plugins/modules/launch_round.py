DOCUMENTATION = r"""
module: launch_round
short_description: Advance a round of launches on the controller
description:
  - A step of the private role C(_launch). It runs the launches of the C(slurm) and C(controller) launchers, draws the
    outcome of each launch that is over, and says which members have to be visited next.
author: The gpuops.triage maintainers
options:
  folder:
    description: The round's folder on the controller.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Advance the round
  gpuops.triage.launch_round:
    folder: /data/triage/run1/launches/attempt-1
  run_once: true
"""

RETURN = r"""
visit:
  description: The members to visit before the next call. Empty when every launch has its outcome.
  returned: success
  type: list
  elements: str
  sample: [gpu01, gpu02]
turns:
  description: How many more turns of visits the role includes at once, since its includes can nest only so deep.
  returned: success
  type: int
  sample: 0
"""
