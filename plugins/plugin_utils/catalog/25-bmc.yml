---
# The BMC's event log, as ipmitool, ipmievd, FreeIPMI and the makers' consoles print it.
# It holds the node's whole past, in stamps that are not read, so nothing here is decisive. It comes before the GPU's
# entries, which use the same words for ECC errors.
signatures:
  - id: bmc-memory
    title: BMC logged an uncorrected memory error
    cause: node
    weight: weak
    advice: The BMC logged a memory fault; if its date fits the job, drain the node and have the DIMM replaced.
    phrases:
      - Uncorrectable ECC
      - Uncorrectable memory error
      - Multi-bit memory errors
      - Memory Scrub Failed
      - Memory Device Disabled
      - Critical Overtemperature
      - "| Parity"
    pattern: 'DIMM|\bMemory\b[^|;]{0,40}[|;]|Memory sensor|other uncorrectable memory'
    unless: 'Deassert|NVRM|CUDA|\bGPU|\| {1,8}(?:0x0{1,4}|0{1,2}|ok|na|ns) {0,16}(?:\||$)'
    matches:
      - "  3c | 03/02/2026 | 10:11:12 | Memory #0x53 | Uncorrectable ECC (CPU 1 DIMM 4) | Asserted"
      - "Multi-bit memory errors detected on a memory device at location(s) DIMM_B7."
    ignores:
      - "  3c | 03/02/2026 | 10:11:12 | Memory #0x53 | Correctable ECC (CPU 1 DIMM 4) | Asserted"
      - "  3d | 03/02/2026 | 10:11:12 | Memory #0x53 | Uncorrectable ECC | Deasserted"

  - id: bmc-hardware
    title: BMC logged a CPU, bus or power fault
    cause: node
    weight: weak
    advice: The BMC logged a fault that stops a host; if its date fits the job, drain the node and call the vendor.
    phrases:
      - "| IERR |"
      - " IERR Assert"
      - internal error (IERR)
      - "CATERR |"
      - CATERR - Assert
      - Thermal Trip
      - FRB1/BIST failure
      - FRB2/Hang in POST
      - FRB3/Processor startup
      - Uncorrectable CPU-complex Error
      - machine check error detected
      - Bus Uncorrectable error
      - Bus Fatal Error
      - fatal error was detected on a component
      - Uncorrectable PCI Express Error
      - PCI PERR
      - PCI SERR
      - Fatal NMI
      - I/O Channel check NMI
      - Undetermined system hardware failure
      - Unrecoverable system-board failure
      - No usable system memory
      - Soft-power control failure
      - Transition to Non-recoverable
    pattern: >-
      (?<![\w.])Assert(?:ed|ion)\b(?! fail| `)|\d\d:\d\d:\d\d(?: [AP]M)?(?: \w{3,5})? \||CPU ?\d{1,2} (?:has an? |machine
      check)|on a component at|PCI Express Error
    unless: Deassert
    matches:
      - "  3e | 03/02/2026 | 10:11:12 | Processor #0x04 | IERR | Asserted"
      - "ipmievd: Critical Interrupt sensor PCIe Status Bus Fatal Error Asserted"
      - "A bus fatal error was detected on a component at slot 6."
    ignores:
      - "CPU CATERR       | 0x0        | discrete   | 0x0080| na"
      - "  3f | 03/02/2026 | 10:11:12 | Processor #0x04 | Thermal Trip | Deasserted"

  - id: bmc-warning
    title: BMC logged a warning
    cause: unknown
    advice: A host often survives this; if it rebooted or slowed at that time, check its power, cooling and disks.
    phrases:
      - Power Supply AC lost
      - AC lost or out-of-range
      - "| AC lost"
      - "| Failure detected"
      - "| Drive Fault"
      - "| Hard reset"
      - Upper Critical going high
      - Lower Critical going low
      - Upper Non-recoverable going high
      - Lower Non-recoverable going low
    pattern: 'Assert(?:ed|ion)\b'
    unless: Deassert
    matches: ["  40 | 03/02/2026 | 10:11:12 | Power Supply #0x71 | Failure detected | Asserted"]
    ignores: ["  41 | 03/02/2026 | 10:11:12 | Power Supply #0x71 | Presence detected | Asserted"]
