---
# What DCGM, gpu-burn, NHC and Kubernetes conclude about a node.
signatures:
  - id: gpu-diagnostic-failed
    title: GPU failed a diagnostic
    cause: node
    advice: DCGM or a burn-in found faulty memory or a dead link; drain the node and run the vendor's field diagnostic.
    phrases:
      - volatile double-bit ECC error
      - that a double-bit ECC error has
      - faulty memory elements on GPU
      - memory mismatch was detected on GPU
      - miscompare failure in the L1 cache
      - memory errors and row remapping
      - together with a DBE were detected
      - retired pages due to DBEs have been
      - in a peer-to-peer test
      - GPU had an uncontained error
      - NaN-value memory elements on GPU
      - ": FAULTY"
    pattern: 'GPU \d{1,2}: FAULTY|ECC error|uncontained|memory (?:el|mis|err)|miscompare|DBE|unsuccessfully'
    matches: ["Detected 2 volatile double-bit ECC error(s) in GPU 5.", "GPU 3 had memory errors and row remappings are pending"]
    ignores: ["Detected 0 volatile double-bit ECC error(s) in GPU 5.", "verdict: faulty premise"]
    unless: '(?:Detected|Found) 0 '

  - id: dcgm-hardware-code
    title: GPU failed a diagnostic
    cause: node
    weight: weak
    advice: DCGM found faulty memory or a dead link; drain the node and run the vendor's field diagnostic.
    phrases:
      - DCGM_FR_VOLATILE_DBE
      - DCGM_FR_DBE_PENDING
      - DCGM_FR_DBE_VIOLATION
      - DCGM_FR_DBE_THRESHOLD
      - DCGM_FR_CUDA_DBE
      - DCGM_FR_FAULTY_MEMORY
      - DCGM_FR_MEMORY_MISMATCH
      - DCGM_FR_L1TAG_MISCOMPARE
      - DCGM_FR_ROW_REMAP_FAILURE
      - DCGM_FR_PENDING_ROW_REMAP
      - DCGM_FR_UNCONTAINED
      - DCGM_FR_BROKEN_P2P
      - DCGM_FR_NVLINK_DOWN
      - DCGM_FR_NVLINK_ERROR_CRITICAL
      - DCGM_FR_NVSWITCH_FATAL
      - DCGM_FR_NVSWITCH_DOWN
      - DCGM_FR_NVSWITCH_NVLINK_DOWN
      - DCGM_FR_RETIRED_PAGES_
      - DCGM_FR_SXID_ERROR
      - Page Retirement/Row Remap
    pattern: 'DCGM_FR_|Row Remap {1,30}\| Fail'
    matches: ["error_id: DCGM_FR_ROW_REMAP_FAILURE, gpu: 6", "| Page Retirement/Row Remap | Fail                  |"]
    ignores: ["error_id: DCGM_FR_PERSISTENCE_MODE, gpu: 6", "| Page Retirement/Row Remap | Pass                  |"]

  - id: health-check-failed
    title: a health check failed
    cause: node
    weight: weak
    widespread: application
    advice: The node's own health check or DCGM objects to it; the line says what to repair.
    phrases:
      - "nhc:  Health check failed"
      - "nhc: Health check failed"
      - " is currently down"
      - NvLinks are up out of
      - NvLink errors
      - "'s NvLink "
      - PCIe replays per minute for GPU
      - host-side PCIe replay violation
      - pending retired page has been detected
      - retired pages have been detected in GPU
      - number of devices NVML returns is different
      - is running at PCI link width
    pattern: 'nhc:|NvLink.{0,60}(?: down|are up|should be 0|exceed)|PCIe replay|retired page|NVML returns|link width.{0,20}below'
    matches:
      - "ERROR:  nhc:  Health check failed:  check_hw_ib:  No IB port is ACTIVE"
      - "GPU 2's NvLink link 7 is currently down"
      - "NVSwitch 1's NvLink 20 is down."
      - "GPU 4 is running at PCI link width 8X, which is below the minimum allowed"
      - "Detected more than 8 PCIe replays per minute for GPU 4 : 310"
    ignores: ["The mirror is currently down", "GPU 2's NvLink link 7 is up"]

  - id: gpu-overheated
    title: GPU is too hot or short of power
    cause: node
    weight: weak
    advice: The GPU slowed itself to stay safe; check the node's cooling and power supplies.
    phrases:
      - due to thermal violation in GPU
      - thermal violations totaling
      - exceeded user-specified maximum allowed temp
      - HW Thermal Slowdown
      - HW Power Brake Slowdown
    pattern: 'violation|allowed temp|Slowdown {1,40}: Active'
    matches: ["There were thermal violations totaling 41.0 seconds for GPU 3", "      HW Thermal Slowdown      : Active"]
    ignores: ["      HW Thermal Slowdown      : Not Active", "Detected clock throttling due to power violation in GPU 3."]

  - id: gpu-burn-errors
    title: GPU computed wrong results
    cause: node
    advice: gpu-burn got wrong results from a GPU; drain the node and run the vendor's field diagnostic.
    phrases: [" (WARNING!)"]
    pattern: 'Gflop/s\).{0,400}errors: [\d -]{0,200}[1-9]\d{0,18} {1,2}\(WARNING!'
    matches: ["40.0%  proc'd: 910 (17012 Gflop/s) - 905 (16990 Gflop/s)   errors: 0 - 77  (WARNING!)  temps: 70 C - 88 C"]
    ignores: ["40.0%  proc'd: 910 (17012 Gflop/s)   errors: 0   temps: 70 C", "Deleting the cache (WARNING!)"]

  - id: gpu-check-inconclusive
    title: a GPU check failed without saying why
    cause: unknown
    advice: A bad GPU, a program or the set-up can each cause this; run nvidia-smi -q on the node and read its kernel log.
    phrases:
      - "| Fail - GPU"
      - "| Fail - All"
      - did not exceed minimum required bandwidth
      - did not reach desired stress level
      - only achieved a memory bandwidth of
      - No clients are alive!
      - device marked unhealthy
      - cannot allocate unhealthy devices
      - Unable to determine the number of GPUs
      - "nvidia-container-cli: device error"
      - "RAM Uncorrectable  "
      - all links are inActive  # also said of a sound PCIe card with no bridge
    pattern: 'Fail - (?:GPU|All)|for GPU|of GPU|GPU \d|No clients|\.com/gpu|of GPUs|device error|inActive|Uncorrectable {2,40}: [1-9]'
    matches:
      - "| Targeted Stress           | Fail - GPU: 5                 |"
      - "'nvidia.com/gpu' device marked unhealthy: GPU-0f3c"
      - "            DRAM Uncorrectable            : 4"
    ignores: ["| Targeted Stress           | Pass - All                    |", "            DRAM Uncorrectable            : 0"]
