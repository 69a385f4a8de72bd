---
# What NVIDIA's driver and Fabric Manager say with no number.
defaults:
  log: kernel
signatures:
  - id: gpu-off-bus
    title: GPU has fallen off the bus
    cause: node
    lasting: true
    advice: The GPU has fallen off the PCIe bus; drain the node, reboot it, and check the GPU's power and seating.
    phrases: [fallen off the bus, GPU lost from the bus, NV_ERR_GPU_IS_LOST]
    unless: status == NV_ERR_GPU_IS_LOST
    matches:
      - "NVRM: GPU 0000:3b:00.0: GPU has fallen off the bus."
      - "NVRM: fallen off the bus and is not responding to commands."
    ignores: ["No GPU has fallen off the bus"]

  - id: gpu-init-failed
    title: GPU would not start
    cause: node
    lasting: true
    widespread: application
    advice: The driver could not start this GPU; reboot the node, and have the GPU checked if it happens again.
    phrases:
      - RmInitAdapter failed
      - rm_init_adapter failed
      - "RmInitAdapter: Cannot initialize"
      - NVIDIA probe routine failed
      - Failed to initialize the NVIDIA GPU at
      - None of the NVIDIA devices were initialized
      - None of the NVIDIA graphics adapters were initialized
      - region assigned to your NVIDIA device is invalid
      - unexpected WPR2 already up
      - GPU does not have the necessary power cables
      - Failed to copy vbios to system memory
      - failed to execute Booter Load
      - failed to wait for GFW boot complete
      - "*** Cannot attach gpu"
      - NVIDIA probe routine was not called
      - "nvidia: probe of"
      - probe with driver nvidia failed
      - "[NV_ERR_MEMORY_TRAINING_FAILED]"
      - "[NV_ERR_GPU_MEMORY_ONLINING_FAILURE]"
      - "[NV_ERR_SECURE_BOOT_FAILED]"
      - "[NV_ERR_CARD_NOT_PRESENT]"
      - "[NV_ERR_BROKEN_FB]"
      - "[NV_ERR_REJECTED_VBIOS]"
      - "NVRM: installed in this system is not supported"
      - "NVRM: installed in this system requires use of"
      - is not receiving interrupts
      - does not appear to be receiving interrupts
    matches: ["NVRM: GPU 0000:3b:00.0: RmInitAdapter failed! (0x62:0x40:1860)"]
    ignores: ["+ dmesg | grep 'RmInitAdapter failed'"]

  - id: nvidia-gpu-absent
    title: NVIDIA driver found no GPU
    cause: unknown
    cleared_by: [no-nvidia-gpus]
    advice: If this node should have NVIDIA GPUs, they are all gone, so reboot it; on any other node this is harmless.
    phrases: ["NVRM: No NVIDIA G", NVIDIA init module failed]
    matches: ["NVRM: No NVIDIA GPU found."]
    ignores: ["No NVIDIA GPU was asked for"]

  - id: gpu-needs-reset
    title: GPU needs a reset
    cause: node
    lasting: true
    advice: The GPU is unusable until it is reset; drain the node and reset the GPU.
    phrases:
      - "[NV_ERR_RESET_REQUIRED]"
      - "[NV_ERR_GPU_IN_FULLCHIP_RESET]"
      - "[NV_ERR_ECC_ERROR]"
      - GPU is likely in a bad state
      - API_GPU_ATTACHED_SANITY_CHECK failed
      - A GPU crash dump has been created
      - GPU recovery action changed
      - Memory Subsystem Error detected
      - "[NV_ERR_RESOURCE_RETIREMENT_ERROR]"
    unless: 'to 0x0+ \(None\)'
    matches:
      - "NVRM: nvCheckOkFailedNoLog: Check failed: Reset required [NV_ERR_RESET_REQUIRED] (0x00000062) returned"
      - "NVRM: GPU2 kgmmuCheckMemSubsysError_IMPL: Memory Subsystem Error detected."
    ignores: ["    Reset Required                    : No"]

  - id: gpu-firmware-hang
    title: GPU firmware stopped answering
    cause: node
    lasting: true
    advice: The GPU's GSP firmware stopped answering; drain the node and reset the GPU.
    phrases:
      - Rate limiting GSP RPC error prints
      - waiting for RPC response from GPU
      - Timeout waiting for RPC from GSP
      - "* GSP Timeout *"
      - Back to back GSP RPC timeout
      - GSP-CrashCat Report
      - GSP task watchdog timeout
      - GSP task exception
      - GSP RM heartbeat timed out
      - Timed out waiting for FSP
    matches: ["NVRM: Rate limiting GSP RPC error prints for GPU at PCI:0000:3b:00 (printing 1 of every 30)."]
    ignores: ["    GSP Firmware Version                  : 570.86.15"]

  - id: gpu-locked
    title: GPU stopped making progress
    cause: node
    weight: weak
    advice: The driver gave up waiting for the GPU; reset it, and reboot the node if that hangs.
    phrases:
      - GPU is probably locked
      - Error while waiting for GPU progress
      - Idling display engine timed out
      - Failed to query display engine channel state
      - "uvm encountered global fatal error"
      - Possible bad register read
      - rpcSendMessage failed with status
      - "task nvidia-smi:"
      - "task nvidia-persiste:"
      - "task nv_queue:"
    matches: ["NVRM: krcWatchdog_IMPL: RC watchdog: GPU is probably locked!  Notify Timeout Seconds: 7"]
    ignores: ["NVRM: Persistence mode is deprecated and will be removed in a future release."]

  - id: gpu-driver-stuck
    title: a process is stuck in the GPU driver
    cause: node
    weight: weak
    needs: [task-hung]
    advice: A process was stuck in the GPU's driver; drain the node and reboot it.
    phrases: [" [nvidia]", " [nvidia_uvm]", " [nvidia_modeset]", " [amdgpu]"]
    pattern: '\w\+0x\w{1,8}/0x\w{1,8} \[(?:nvidia|amdgpu)'
    matches: ["[ 721.028422]  uvm_va_space_destroy+0x1e/0x40 [nvidia_uvm]"]
    ignores: ["[drm:amdgpu_init [amdgpu]] loaded"]

  - id: nvidia-module-missing
    title: NVIDIA kernel module will not load
    cause: node
    log: job
    widespread: application
    cleared_by: [no-nvidia-gpus]
    advice: The NVIDIA kernel module will not load; install the driver for the running kernel.
    phrases: [could not insert 'nvidia, Module nvidia not found, Error inserting nvidia, Failed to load the NVIDIA kernel module]
    unless: peermem|nvidia_fs|nvidia_drm
    matches: ["modprobe: ERROR: could not insert 'nvidia': No such device"]
    ignores: ["modprobe: ERROR: could not insert 'nvidia_peermem': Invalid argument"]

  - id: nvidia-api-mismatch
    title: GPU driver and its libraries differ
    cause: node
    widespread: application
    advice: The loaded kernel module and the driver's libraries differ in version; reload the driver or reboot the node.
    phrases: ["NVRM: API mismatch", "this kernel module has the version"]
    matches: ["NVRM: API mismatch: the client has the version 570.86.15, but"]
    ignores: ["NVRM: loading NVIDIA UNIX x86_64 Kernel Module  570.86.15"]

  - id: nvlink-training-failed
    title: NVLink did not come up
    cause: node
    widespread: network
    advice: NVLink did not come up; restart Fabric Manager, or reboot the node.
    phrases:
      - NVLink failed to train
      - Failed to train NVLink
      - NVLink initialization failed
      - Failed to update Rx Detect Link mask
      - NVLink is not active on
      - postRxDetLinkMask failed
      - "[NV_ERR_NVLINK_TRAINING_ERROR]"
      - "[NV_ERR_NVLINK_INIT_ERROR]"
      - "[NV_ERR_NVLINK_MINION_ERROR]"
      - "[NV_ERR_NVLINK_CLOCK_ERROR]"
      - "[NV_ERR_NVLINK_FABRIC_FAILURE]"
      - "[NV_ERR_FABRIC_STATE_OUT_OF_SYNC]"
    matches: ["NVRM: knvlinkUpdatePostRxDetectLinkMask_IMPL: Failed to update Rx Detect Link mask!"]
    ignores: ["nvidia-nvlink: Nvlink Core is being initialized, major device number 510"]

  - id: fabric-manager-idle
    title: Fabric Manager found no NVSwitch
    cause: application
    weight: general
    log: job
    advice: Turn Fabric Manager off on a node with no NVSwitch; on a B200 or later, load ib_umad and install NVLSM.
    phrases: ["[NV_WARN_NOTHING_TO_DO]"]
    pattern: NVSwitch
    matches: ["query NVSwitch device information from NVSwitch driver failed with error:WARNING Nothing to do [NV_WARN_NOTHING_TO_DO]"]
    ignores: ["NVRM: Check failed: WARNING Nothing to do [NV_WARN_NOTHING_TO_DO]"]

  - id: fabric-manager-failed
    title: Fabric Manager is not running
    cause: node
    widespread: application
    cleared_by: [no-nvidia-gpus]
    advice: Fabric Manager is not running; start the version that matches the driver.
    phrases:
      - Failed to start NVIDIA fabric manager
      - "nvidia-fabricmanager.service: Failed with result"
      - don't match with driver version
      - Job for nvidia-fabricmanager.service failed
      - "nvidia-fabricmanager.service: Main process exited"
      - Unit nvidia-fabricmanager.service entered failed
      - fabric manager is not running
      - request to query NVSwitch device information from NVSwitch driver failed
      - doesn't match with driver version
      - "[NV_ERR_FABRIC_MANAGER_NOT_PRESENT]"
      - failed to find the GPU handle
    unless: status=0/
    weight: weak
    matches: ["systemd[1]: Failed to start NVIDIA fabric manager service."]
    ignores: ["systemd[1]: Started NVIDIA fabric manager service."]

  - id: nvidia-out-of-memory
    title: out of memory for the GPU
    cause: application
    weight: weak
    advice: The driver could not find memory for a program; lower the job's batch or model size.
    phrases: ["[NV_ERR_NO_MEMORY]"]
    matches: ["NVRM: nvCheckOkFailedNoLog: Check failed: Out of memory [NV_ERR_NO_MEMORY] (0x00000051) returned from alloc"]
    ignores: ["NVRM: nvCheckOkFailedNoLog: Check failed: Call not supported [NV_ERR_NOT_SUPPORTED] (0x00000056)"]

  - id: nvidia-call-failed
    title: GPU firmware failed a call
    cause: node
    weight: weak
    advice: The status says that the GPU is lost (0x0f), needs a reset (0x62) or timed out (0x65); reset it, or reboot the node.
    phrases: [GspRmAlloc failed, GspRmFree failed, GspRmControl failed, GspRmDupObject failed, rpcRecvPoll failed]
    pattern: '\bstatus[= ]0x0{0,6}(?:0f|62|65)\b'
    matches: ["NVRM: rpcRmApiFree_GSP: GspRmFree failed: hClient=0xc1d00007; paramsStatus=0x00000000; status=0x00000065"]
    ignores: ["NVRM: rpcRmApiControl_GSP: GspRmControl failed: cmd=0x20800a01; paramsStatus=0x00000056; status=0x00000056"]

  - id: nvidia-driver-error
    title: GPU driver reported a fault
    cause: node
    weight: weak
    advice: The driver reports a fault of the GPU or its firmware; run nvidia-bug-report.sh and reset the GPU.
    phrases: ["NVRM: ", "nvidia-nvswitch", "nvidia-nvlink: "]
    pattern: >-
      uncorrect|double.bit|ECC error|(?<!non-)(?<!non)fatal|\bhalted|\bis lost|not responding|bailing
      out|over.?temp|(?:GSP|FSP|SEC2|PMU|falcon|booter|GFW)\b.{0,40}(?:time[d ]{0,2}out|crash|\bhang|failed to
      (?:boot|init|start))|Failed to (?:initialize|bootstrap|boot|load|execute|map) (?:GSP|the GPU|device|FWSEC|GPU reg)|can't find an
      IRQ|Heartbeat timed out|timeout error waiting|\[NV_ERR_(?:TIMEOUT|FLCN_ERROR|RISCV_ERROR|MEMORY_ERROR|IRQ_NOT_FIRING|INSUFFICIENT_POWER)\]
    unless: non.?fatal|Xid|Clearing it|gsp_log
    matches:
      - "NVRM: GPU0 kgspBootstrap: GSP did not start: timed out"
      - "nvidia-nvswitch0: Failed to initialize device : -4"
      - "NVRM: nvCheckOkFailedNoLog: Check failed: Generic RISC-V assert or halt [NV_ERR_RISCV_ERROR] (0x00000079)"
    ignores: ["NVRM: refcntRequestReference_IMPL: Failed to enter state 1 (current state: 0, status: 0x00000056)"]

  - id: gpu-driver-loaded
    title: GPU driver was loaded
    cause: none
    resets: true
    advice: The driver was loaded afresh, which ends earlier GPU faults.
    phrases: ["NVRM: loading NVIDIA", amdgpu kernel modesetting enabled]
    matches: ["NVRM: loading NVIDIA UNIX x86_64 Kernel Module  570.86.15"]
    ignores: ["nvidia: loading out-of-tree module taints kernel."]
