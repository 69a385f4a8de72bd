---
# AMD's kernel driver: amdgpu and KFD.
defaults:
  log: kernel
signatures:
  - id: amdgpu-uncorrectable
    title: uncorrectable GPU hardware error
    cause: node
    lasting: true
    advice: The GPU had an uncorrectable hardware error; drain the node and read its RAS counters with amd-smi.
    phrases:
      - uncorrectable hardware error
      - poison is consumed
      - RAS poison consumption
      - ERREVENT_ATHUB_INTERRUPT
      - Saved bad pages
      - exceed threshold
      - GPU will not be initialized
      - Detected RAS error, wait for FLR
      - CP EDC/ECC error detected
      - CP ECC ERROR IRQ
    pattern: amdgpu|\[drm|ERREVENT|CP E[DC]C|detected in \w+ block|poison
    unless: '\b0 (?:new )?uncorrectable|detected in total|90%'
    matches:
      - "amdgpu 0000:26:00.0: amdgpu: socket: 2, die: 1, 3 new uncorrectable hardware errors detected in umc block"
      - "amdgpu 0000:26:00.0: amdgpu: 1 uncorrectable hardware errors detected in gfx block"
    ignores:
      - "amdgpu 0000:26:00.0: amdgpu: 0 uncorrectable hardware errors detected in umc block"
      - "amdgpu 0000:26:00.0: amdgpu: 7 correctable hardware errors detected in umc block"

  - id: amdgpu-uncorrectable-total
    title: GPU has counted uncorrectable errors
    cause: node
    weight: weak
    advice: The GPU has had uncorrectable errors, perhaps long ago; read its RAS counters with amd-smi.
    phrases: [uncorrectable hardware errors detected in total]
    unless: '\b0 uncorrectable'
    matches: ["amdgpu 0000:26:00.0: amdgpu: socket: 2, die: 1, 4 uncorrectable hardware errors detected in total in umc block"]
    ignores: ["amdgpu 0000:26:00.0: amdgpu: socket: 2, die: 1, 0 uncorrectable hardware errors detected in total in umc block"]

  - id: amdgpu-corrected
    title: GPU error was corrected
    cause: none
    advice: The GPU corrected these errors; watch the count.
    phrases: [" correctable hardware errors detected", deferred hardware errors detected]
    matches: ["amdgpu 0000:26:00.0: amdgpu: 7 correctable hardware errors detected in umc block"]
    ignores: ["amdgpu 0000:26:00.0: amdgpu: MEM ECC is active."]

  - id: amdgpu-dead
    title: GPU would not start or recover
    cause: node
    lasting: true
    advice: The driver could not start or recover this GPU; drain the node and power-cycle it.
    phrases:
      - Fatal error during GPU init
      - amdgpu_device_ip_init failed
      - amdgpu_device_ip_resume failed
      - amdgpu_device_ip_late_init failed
      - _init of IP block
      - resume of IP block
      - "amdgpu: probe of"
      - probe with driver amdgpu failed
      - GPU reset(
      - ASIC reset failed
      - Mode1 reset failed
      - Mode2 reset failed
      - GPU Recovery Failed
      - GPU reset end with ret = -
      - device lost from bus
      - PSP resume failed
      - PSP firmware loading failed
      - GPU over temperature range
      - Critical Temperature Fault
      - going to shutdown due to GPU
      - RAS Intr triggered, device disabled
      - PCIe error recovery failed
      - Failed to process memory training
      - amdgpu_discovery_init failed
      - invalid ip discovery binary
      - ucode load failed after
      - Failed to get response from firmware after reset
      - Unable to locate a BIOS ROM
    pattern: failed|ret = -|Fatal error|lost from bus|temperature|CTF|device disabled|ip discovery|amdgpu.{0,60}BIOS ROM
    unless: 'GPU reset\(\d+\) succeeded'
    matches:
      - "amdgpu 0000:26:00.0: amdgpu: GPU reset(3) failed"
      - "amdgpu 0000:26:00.0: amdgpu: device lost from bus!"
    ignores: ["amdgpu 0000:26:00.0: amdgpu: GPU reset(3) succeeded!"]

  - id: amdgpu-hang
    title: GPU hung
    cause: node
    program_can_cause: true
    advice: The GPU's scheduler or firmware hung; drain the node and reset the GPU.
    phrases:
      - qcm fence wait loop timeout expired
      - might be in an unrecoverable state
      - might be in unrecoverable state
      - Queue preemption failed
      - queue preemption time out
      - Failed to evict process queues
      - Failed to quiesce KFD
      - MES failed to respon
      - MES ring buffer is full
      - failed to remove hardware queue from MES
      - failed to add hardware queue to MES
      - HIQ MQD's queue_doorbell_id0 is not 0
      - "SMU: I'm not done with your previous command"
      - "SMU: response:0xFFFFFFFF"
      - "SMU: No response"
      - Msg issuing pre-check failed
      - failed to write reg
      - Timeout waiting for VM flush
      - TLB flush failed for PASID
      - timeout waiting for kiq fence
    pattern: 'amdgpu|\[drm|kfd|\bMES\b|qcm fence|SMU|Failed to evict'
    matches:
      - "amdgpu 0000:26:00.0: amdgpu: Queue preemption failed for queue with doorbell_id: 80004008"
      - "amdgpu 0000:26:00.0: amdgpu: MES failed to respond to msg=MISC (WAIT_REG_MEM)"
    ignores: ["amdgpu: Runlist is getting oversubscribed. Expect reduced ROCm performance."]

  - id: amdgpu-reset
    title: GPU was reset
    cause: node
    weight: general
    program_can_cause: true
    advice: The driver reset the GPU and its work was lost; the lines above say why. Avoid the node until it is checked.
    phrases: [GPU reset begin, GPU reset succeeded, VRAM is lost due to GPU reset, "GPU reset("]
    pattern: amdgpu|\[drm
    matches: ["amdgpu 0000:26:00.0: amdgpu: GPU reset begin!"]
    ignores: ["    GPU Reset Status"]

  - id: amdgpu-ring-timeout
    title: GPU queue timed out
    cause: node
    weight: weak
    program_can_cause: true
    advice: A GPU queue hung, from a fault or a kernel that never ends; suspect the GPU if other programs hang it too.
    phrases:
      - " timeout, signaled seq"
      - " test failed ("
      - IB test failed on
      - " is hung!"
      - " reset failed"
      - device wedged
      - GPU lockup (current fence
      - AMDGPU device coredump file has been created
    pattern: >-
      \bring \S{1,30} (?:timeout|test failed)|IB test failed|GPU lockup|IP block:\S{1,30} is hung|Ring \S{1,30} reset
      failed|amdgpu.{0,40}(?:device wedged|device coredump)
    matches:
      - "[drm:amdgpu_job_timedout [amdgpu]] *ERROR* ring sdma1 timeout, signaled seq=410, emitted seq=412"
      - "amdgpu 0000:26:00.0: Ring comp_1.0.1 reset failed"
    ignores: ["unit test failed (-1)"]

  - id: amdgpu-firmware-error
    title: GPU firmware refused a command
    cause: node
    weight: weak
    advice: The GPU's firmware refused or missed a command; reset the GPU, and reboot the node if that fails.
    phrases:
      - Failed to send message 0x
      - "Failed to send message: 0x"
      - "Failed message: 0x"
      - Failed to export SMU metrics table
      - PSP create ring failed
      - PSP load sos failed
      - Failed to evict queue
      - Failed to restore process queues
      - KCQ enable failed
      - KCQ disable failed
      - failed to unmap legacy queue
      - "XGMI: Failed to"
      - not added due to errors
      - Failed to suspend process
      - failed to halt cp gfx
      - KGQ disable failed
    pattern: amdgpu|\[drm|kfd
    matches: ["amdgpu 0000:26:00.0: amdgpu: Failed to export SMU metrics table!"]
    ignores: ["amdgpu 0000:26:00.0: amdgpu: SMU driver if version not matched"]

  - id: amdgpu-firmware-silent
    title: GPU firmware stopped answering
    cause: node
    weight: weak
    advice: The GPU's firmware or one of its engines stopped answering; reset the GPU, and reboot the node if that fails.
    phrases:
      - failed to send message
      - last message was failed ret is
      - failed to send pre message
      - No response from smu
      - "I'm very busy for your command"
      - failed and response status is (0x0)
      - Bootloader wait timed out
      - PSP Not ready to start processing
      - IMU start timeout
      - not responding, giving up!!!
      - idle timed out !
      - idle timedout !
      - IB test timed out
      - Timeout waiting for sem acquire in VM flush
      - failed to wait for GRBM
      - failed to send mode2 reset
      - GPU under temperature range
    pattern: 'amdgpu|\[drm|message (?:was failed|[0-9a-f]{1,4}) ret is \d'
    # Display and content-protection applets fail to load on many healthy boards.
    unless: LOAD_TA|INVOKE_CMD|LOAD_IP_FW|psp command
    matches:
      - "amdgpu: [powerplay] failed to send message 14e ret is 0"
      - "amdgpu 0000:26:00.0: amdgpu: psp gfx command SETUP_TMR(0x5) failed and response status is (0x0)"
    ignores: ["systemd-logind[77]: Failed to send message: Connection reset"]

  - id: amdgpu-queue-stuck
    title: GPU queue could not be stopped
    cause: node
    weight: weak
    program_can_cause: true
    advice: The driver could not take a queue off the GPU; reset the GPU, and suspect it if other programs do this too.
    phrases:
      - to wait on hqd deactiv
      - to wait on gfx hqd deactiv
      - CP HQD dequeue request time out
      - CP HQD IQ timer status time out
      - failed to reset hardware queue
      - failed to reset legacy queue
      - " preemption failed"
      - Resetting wave fronts
      - SDMA RLC not idle
    pattern: amdgpu|\[drm|kfd
    matches: ["amdgpu 0000:26:00.0: amdgpu: failed to reset hardware queue, queue id = 3"]
    ignores: ["scheduler: preemption failed for pod trainer-3"]

  - id: amdgpu-warning
    title: GPU driver reset a queue or had a command refused
    cause: unknown
    advice: A program, an old firmware or a bad GPU can each cause this; read the kernel's lines around it.
    phrases:
      - timeout, but soft recovered
      - Queues reset on process
      - "GPU mode1 reset"
      - failed and response status is
      - "SMU: valid command, bad prerequisites"
    pattern: amdgpu|\[drm
    unless: LOAD_TA|INVOKE_CMD|LOAD_IP_FW|AUTOLOAD_RLC|psp command|UNKNOWN CMD
    matches: ["amdgpu 0000:26:00.0: amdgpu: ring comp_1.0.1 timeout, but soft recovered"]
    ignores: ["amdgpu 0000:26:00.0: amdgpu: psp gfx command LOAD_TA(0x1) failed and response status is (0x7)"]

  - id: amdgpu-page-fault
    title: GPU kernel used a bad address
    cause: application
    weight: weak
    advice: A kernel of the program used a bad address and the GPU is healthy; debug it with AMD_SERIALIZE_KERNEL=3.
    phrases: ["page fault (src_id", VM_L2_PROTECTION_FAULT_STATUS, "GPU fault detected:", "sq_intr: error"]
    matches: ["amdgpu 0000:26:00.0: amdgpu: [gfxhub0] retry page fault (src_id:0 ring:0 vmid:4 pasid:32770)"]
    ignores: ["BUG: unable to handle page fault for address: 0000000000001000"]

  - id: amdgpu-out-of-memory
    title: out of memory for the GPU
    cause: application
    weight: weak
    advice: The driver could not find memory for the job; lower its batch or model size.
    phrases: [Not enough memory for command submission, exceeds resident system memory limit]
    matches: ["amdgpu: SVM mapping failed, exceeds resident system memory limit"]
    ignores: ["amdgpu: 512M of VRAM memory ready"]

  - id: amdgpu-driver-error
    title: GPU driver reported a fault
    cause: node
    weight: weak
    advice: The driver reports a fault of the GPU or its firmware; reset the GPU, and reboot the node if that fails.
    phrases: ["*ERROR* ", "amdgpu: ", "amdgpu 0000:"]
    pattern: >-
      (?:\*ERROR\*|amdgpu(?: [\da-f:.]{12})?:) .{0,60}?(?:\b(?:psp|smu|smc|kiq|kcq|mes|mec|rlc|sdma\d?|xgmi|atombios|vbios|asic)\b.{0,50}(?:fail|time[d
      ]{0,2}out|stuck|\bhang|\bhung)|fail\w{0,2} to .{0,30}\b(?:psp|smu|smc|kiq|kcq|mes|rlc|xgmi|asic)\b)
    unless: optional|not available|fan control|soft recovered|psp (?:gfx )?command|securedisplay|LOAD_TA|DMUB|-512\b
    matches: ["[drm:atom_op_jump [amdgpu]] *ERROR* atombios stuck in loop for more than 20secs aborting"]
    ignores: ["amdgpu 0000:26:00.0: amdgpu: psp gfx command LOAD_TA(0x1) failed and response status is (0x7)"]
