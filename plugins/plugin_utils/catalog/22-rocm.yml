---
# The HSA runtime and AMD's tools. HIP shares CUDA's wording, and its entries.
signatures:
  - id: hsa-ecc
    title: uncorrectable GPU memory error
    cause: node
    advice: GPU memory had an uncorrectable error; drain the node and read its RAS counters with amd-smi.
    phrases: [DRAM ECC failure, SRAM ECC failure, "reason :ECC"]
    matches: ["Memory access fault by GPU node-4 (Agent handle: 0x55d0) on address 0x7f00. Reason: DRAM ECC failure."]
    ignores: ["amdgpu 0000:26:00.0: amdgpu: SRAM ECC is active."]

  - id: hsa-gpu-hang
    title: GPU hung
    cause: node
    program_can_cause: true
    advice: The GPU hung and was reset; read the node's kernel log, and avoid the node until it is checked.
    phrases: [HW Exception by GPU node]
    matches: ["HW Exception by GPU node-6 (Agent handle: 0x55d0) reason :GPU Hang"]
    ignores: ["NCCL WARN Missing \"iommu=pt\" from kernel command line, which can cause a hang"]

  - id: hsa-memory-fault
    title: GPU kernel used a bad address or instruction
    cause: application
    advice: A kernel of the program used a bad address or instruction; debug it with AMD_SERIALIZE_KERNEL=3.
    phrases:
      - Memory access fault by GPU node
      - HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION
      - HSA_STATUS_ERROR_MEMORY_FAULT
      - HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION
      - HSA_STATUS_ERROR_EXCEPTION
      - HSA_STATUS_ERROR_INVALID_
      - HSA_STATUS_ERROR_OUT_OF_RE
    unless: 'Call returned HSA_STATUS_ERROR_OUT_OF_RES'
    matches:
      - "Memory access fault by GPU node-4 (Agent handle: 0x55d0) on address 0x7f00. Reason: Unknown."
      - "Queue 0x7f10 aborting with error : HSA_STATUS_ERROR_EXCEPTION: An HSAIL operation resulted in a hardware exception."
    ignores: ["hsa_init returned HSA_STATUS_SUCCESS"]

  - id: rocm-driver-missing
    title: AMD GPU driver does not answer
    cause: node
    widespread: application
    cleared_by: [no-amd-gpus]
    advice: The amdgpu driver is not loaded or finds no GPU; read the node's kernel log and reboot it.
    phrases:
      - ROCk module is NOT loaded
      - amdgpu not found in modules
      - Unable to open /dev/kfd
      - AMDSMI_STATUS_DRIVER_NOT_LOADED
      - Unable to detect any GPU devices
      - Call returned HSA_STATUS_ERROR_OUT_OF_RES
      - No AMD GPUs specified
    unless: Permission denied|not permitted
    matches:
      - "ROCk module is NOT loaded, possibly no GPU devices"
      - "Call returned HSA_STATUS_ERROR_OUT_OF_RESOURCES: no queue could be made"
    ignores: ["ROCk module is loaded", "Unable to open /dev/kfd read-write: Permission denied"]

  - id: rocm-smi-unreadable
    title: GPU sensor cannot be read
    cause: unknown
    advice: A hung GPU, a sleeping one or a mismatched driver can each cause this; read the node's kernel log.
    phrases: [Expected integer value from monitor, RSMI_STATUS_UNEXPECTED_DATA, AMDSMI_STATUS_UNEXPECTED_DATA, _STATUS_AMDGPU_RESTART_ERR]
    matches: ["GPU[3]: get_power_avg: RSMI_STATUS_UNEXPECTED_DATA"]
    ignores: ["GPU[3]: get_fan_speed: RSMI_STATUS_NOT_SUPPORTED"]
