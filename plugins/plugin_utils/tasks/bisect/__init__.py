"""Runs the search (search/) on the launchers (../launch), and reports on it.

| File | Job |
|---|---|
| session | The loop: record a round, ask the search, start the next |
| journal | What is planned and what is known, kept in the bundle for resuming |
| trials | From a planned trial to a launch, and from its outcome to a result |
| hosts | Which nodes can be used, and their switches |
| liveness | Dead nodes under the `controller` launcher |
| primus | trial-NNN.log and summary.txt |
| causes | What the fault catalog finds in failed trials' logs |
| section | The report's section and its verdict |
"""
