---
# The kernel itself: crashes, lockups, and the processes that it ends.
defaults:
  log: kernel
signatures:
  - id: kernel-crash
    title: kernel crashed
    cause: node
    advice: The kernel crashed; drain the node, keep the trace, and reboot.
    phrases:
      - Kernel panic - not syncing
      - "BUG: unable to handle"
      - "BUG: kernel NULL pointer"
      - Unable to handle kernel
      - "kernel BUG at "
      - "general protection fault, probably"
      - "general protection fault: 0000"
      - hard LOCKUP
      - "Internal error: Oops"
      - "Internal error: synchronous external abort"
      - SError Interrupt on CPU
      - "invalid opcode: 0000 [#"
      - "double fault: 0000 [#"
      - "divide error: 0000 [#"
      - Fixing recursive fault but reboot is needed
    matches: ["BUG: kernel NULL pointer dereference, address: 0000000000000008"]
    ignores: ["traps: python[4410] general protection fault ip:7f10 sp:7ffc error:0 in libc.so.6"]

  - id: iommu-fault
    title: IOMMU blocked a device
    cause: unknown
    advice: The IOMMU refused a GPU's or an adapter's transfer; if peer-to-peer copies hang, boot with iommu=pt and turn ACS off.
    phrases: ["Event logged [IO_PAGE_FAULT"]
    pattern: nvidia|amdgpu|mlx5
    matches: ["nvidia 0000:41:00.0: AMD-Vi: Event logged [IO_PAGE_FAULT domain=0x0011 address=0x7f00 flags=0x0020]"]
    ignores: ["xhci_hcd 0000:03:00.3: AMD-Vi: Event logged [IO_PAGE_FAULT domain=0x0011 address=0x7f00 flags=0x0020]"]

  - id: cpu-lockup
    title: CPU was stuck in the kernel
    cause: node
    weight: weak
    advice: A CPU was stuck in the kernel; read the stack below this line, and reboot the node if it goes on.
    phrases:
      - soft lockup - CPU
      - self-detected stall on CPU
      - detected stalls on CPU
      - " kthread starved for "
      - "BUG: workqueue lockup"
      - non-responsive CSD lock
    matches: ["watchdog: BUG: soft lockup - CPU#17 stuck for 26s! [python:4410]"]
    ignores: ["NMI watchdog: Enabled. Permanently consumes one hw-PMU counter."]

  - id: kernel-memory-corrupt
    title: kernel found its memory corrupt
    cause: node
    weight: weak
    advice: A driver's bug or bad memory damaged the kernel's own tables; drain the node and reboot it.
    phrases: ["BUG: Bad page state in process", "BUG: Bad page map in process", Corrupted page table at address]
    matches: ["BUG: Bad page state in process python  pfn:3f2a1c"]
    ignores: ["amdgpu: Reserved 0 bad pages"]

  - id: task-hung
    title: a process was stuck in the kernel
    cause: unknown
    advice: A process was stuck in the kernel; the stack below this line says whether on a driver or on storage.
    phrases:
      - " blocked for more than "
      - " state:D stack:"
    pattern: 'task[ :](?P<detail>\S.{0,31}?)(?::(?P<pid>\d{1,9}) blocked| {1,16}state:D)|state:D'
    matches:
      - "INFO: task python:4410 blocked for more than 122 seconds."
      - task:python          state:D stack:0     pid:4410  ppid:77
    ignores: ["The queue was blocked for more than a minute"]

  - id: oom-kill
    title: killed for lack of host memory
    cause: application
    weight: weak
    explains_kill: true
    advice: The kernel killed a process for lack of host memory; ask for more memory, or use fewer data loader workers.
    phrases:
      - "out of memory: Kill"
      - oom-kill:constraint
      - invoked oom-killer
      - "oom_reaper: reaped process"
      - has been killed by the OOM killer
      - due to memory pressure for
      - killed as a result of limit of
      - memory limit at some point
    pattern: 'process (?P<pid>\d{1,9})(?: \((?P<detail>[^)]{1,32})\))?|oom-kill|unit has been killed|Killed /|result of limit|some point'
    matches: ["Memory cgroup out of memory: Killed process 4410 (python) total-vm:901234kB, anon-rss:801234kB"]
    ignores: ["Started Userspace Out-Of-Memory (OOM) Killer."]

  - id: segfault-logged
    title: segmentation fault
    cause: application
    weight: weak
    advice: A process used a bad address; the line names the library.
    phrases: ["]: segfault at ", "] general protection", "] trap invalid opcode", "] trap divide error"]
    # Any process of the host can crash; only a likely part of the job counts.
    pattern: >-
      ^(?=.*(?:python|pt_|ray::|vllm|sglang|_perf|lib(?:[nr]ccl|cu(?!rl|ps)|torch|c10|amdhip|hsa|uc[pst]|mpi|fabric|ibverbs|mlx)))(?:.*\[(?P<pid>\d{1,9})\]:?
      (?:segfault|general|trap))?
    matches: ["python[4410]: segfault at 10 ip 00007f10 sp 00007ffc error 4 in libnccl.so.2"]
    ignores:
      - faulthandler prints a traceback on segfault at exit
      - "agent[77]: segfault at 10 ip 00007f10 sp 00007ffc error 4 in libcurl.so.4"

  - id: host-booted
    title: host booted
    cause: none
    resets: true
    advice: The host booted, which ends earlier faults that awaited a reset.
    phrases: ["Linux version "]
    pattern: '(?:^|\] |kernel: |;)Linux version \d'
    matches: ["[    0.000000] Linux version 6.8.0-51-generic (buildd@builder)"]
    ignores: ["This needs Linux version 5 or later"]
