---
# The host's hardware, as its kernel reports it: machine checks, memory, PCIe and heat.
defaults:
  log: kernel
signatures:
  - id: machine-check-fatal
    title: uncorrected CPU or memory error
    cause: node
    advice: The CPU or its memory had an uncorrected error; drain the node and read its BMC log.
    phrases:
      - Machine Check Exception
      - Fatal machine check
      - Fatal local machine check
      - Timeout synchronizing machine check
      - Not all CPUs entered broadcast exception handler
      - Processor context corrupt
      - Uncorrected hardware memory error
      - due to hardware memory corruption
      - "[Hardware Error]: event severity: fatal"
      - "[Hardware Error]: event severity: recoverable"
      - ", type: fatal"
      - Fatal hardware error
      - "[Hardware Error]: Uncorrected"
      - "[Hardware Error]: System Fatal error"
      - "|UE|"
      - "Memory failure: 0x"
      - UNCORRECTABLE MEMORY ERROR AT
      - "Uncorrected, software "
      - "NMI: IOCK error"
      - Memory error not recovered
      - CPUs not responding to MCE broadcast
      - Kernel accessed poison in user space
      - Uncorrected memory error in page
      - synchronous unrecoverable error (SIGBUS)
      - "error_type: 3, multi-bit ECC"
    pattern: >-
      Hardware Error\]|\bmce\b|Machine Check Exception: +\w|panic|Memory failure|memory corruption|MEMORY ERROR
      AT|_STATUS|Uncorrected, software|IOCK|unrecoverable error \(SIGBUS|Uncorrectable Machine Check|context
      corrupt$
    # dmidecode lists the CPU's ability to report one, and /proc/interrupts counts them.
    unless: 'Bank \d{1,3}: [89cd][0-9a-f]{15}\b|unpoison|soft.offline|MCE \(Machine check|Machine check exceptions'
    matches:
      - "mce: [Hardware Error]: CPU 40: Machine Check Exception: 7 Bank 1: bd80000000100134"
      - "Memory failure: 0x3f2a1c: Sending SIGBUS to python:4410 due to hardware memory corruption"
      - "{2}[Hardware Error]: event severity: fatal"
      - "Uncorrectable Machine Check Exception (Processor 2, Bank 0x00000004)"
    ignores: ["mce: [Hardware Error]: Machine check events logged", "{2}[Hardware Error]: event severity: corrected"]

  - id: machine-check-uncorrected
    title: uncorrected CPU or memory error
    cause: node
    advice: The machine check's status marks it uncorrected; drain the node and read its BMC log.
    phrases: ["Machine Check: "]
    pattern: 'Bank \d{1,3}: [bf][0-9a-f]{15}\b'
    matches: ["mce: [Hardware Error]: CPU 3: Machine Check: 0 Bank 5: bea0000000000108"]
    ignores:
      - "mce: [Hardware Error]: CPU 3: Machine Check: 0 Bank 13: 8c000040000800c1"
      - "mce: [Hardware Error]: CPU 0: Machine Check: 0 Bank 6: ae00000000401136"

  - id: memory-uncorrected
    title: uncorrected DIMM error
    cause: node
    advice: A DIMM had an uncorrected error; drain the node and have the DIMM replaced.
    phrases: [" grain:", " UE memory ", " UE row ", " UE page 0x", " UE Multi-bit ECC"]
    pattern: 'EDAC MC\d{1,3}: (?:[1-9]\d* )?(?-i:UE)\b'
    matches: ["EDAC MC2: 1 UE memory read error on CPU_SrcID#1_MC#0_Chan#1_DIMM#0 (channel:1 slot:0 page:0x3f2a1c)"]
    ignores: ["EDAC MC2: 1 CE memory read error on CPU_SrcID#1_MC#0_Chan#1_DIMM#0 (channel:1 slot:0 page:0x3f2a1c)"]

  - id: hardware-corrected
    title: hardware error was corrected
    cause: none
    advice: The hardware corrected this error; it ends no job, but many of them foretell a failure.
    phrases:
      - " grain:"
      - Machine check events logged
      - "event severity: corrected"
      - "]: Corrected error"
      - severity=Correct
      - "]: Deferred error"
    pattern: '(?-i:\bCE\b)|events logged|correct|Deferred'
    matches: ["pcieport 0000:40:01.1: PCIe Bus Error: severity=Corrected, type=Physical Layer, (Receiver ID)"]
    ignores: ["EDAC MC0: Giving out device to module amd64_edac controller F19h"]

  - id: pcie-fatal
    title: fatal PCIe error
    cause: node
    advice: A PCIe link had a fatal error and its device was cut off; drain the node and check the device's seating.
    phrases:
      - Uncorrected (Fatal)
      - Uncorrectable (Fatal)
      - "AER: device recovery failed"
      - unmasked uncorrectable error detected
      - ERR_FATAL detected
      - "DPC: containment event"
      - Unable to change power state from D3cold to D0, device inaccessible
      - "NMI: PCI system error"
      - subordinate device reset failed
      - "EEH: Unable to recover from failure"
    matches: ["pcieport 0000:40:01.1: AER: Uncorrectable (Fatal) error message received from 0000:41:00.0"]
    ignores: ["pcieport 0000:40:01.1: AER: enabled with IRQ 31"]

  - id: pcie-slot-empty
    title: a device left its PCIe slot
    cause: node
    weight: weak
    advice: A hot-plug slot lost its device; if that is a GPU, adapter or disk, drain the node.
    phrases: ["): Link Down", "): Card not present"]
    pattern: pciehp
    unless: Down/Up ignored
    matches: ["pcieport 0000:16:00.0: pciehp: Slot(12): Card not present", "pciehp: Slot(3): Link Down"]
    ignores: ["pcieport 0000:16:00.0: pciehp: Slot(12): Link Down/Up ignored (recovered by DPC)"]

  - id: pcie-uncorrected
    title: uncorrected PCIe error
    cause: node
    weight: weak
    advice: A PCIe transfer failed or a device left its slot; if it is a GPU, adapter or disk, drain the node.
    phrases:
      - Uncorrected (Non-Fatal)
      - Uncorrectable (Non-Fatal)
      - "to D0, device inaccessible"
      - "AER: can't recover"
      - (config space inaccessible)
      - "): Power fault"
      - "): Cannot train link"
      - "; giving up"
      - "EEH: Frozen PHB"
      - Unknown header type 7f
      - "] (rev ff)"
    pattern: >-
      AER|PCIe|pciehp|inaccessible|not ready \d{1,9}ms after|EEH|header type 7f|(?:NVIDIA|Mellanox|AMD/ATI).{0,200}\(rev
      ff\)
    unless: '^(?!.*not ready \d).*; giving up|Down/Up ignored'
    matches:
      - "nvidia 0000:41:00.0: not ready 65535ms after FLR; giving up"
      - "41:00.0 3D controller: NVIDIA Corporation GH100 [H100 SXM5 80GB] (rev ff)"
    ignores: ["pcieport 0000:40:01.1: pciehp: Slot(4): Link Up"]

  - id: host-overheated
    title: host overheated
    cause: node
    advice: The host shut itself down to stay safe; drain the node and check its cooling.
    phrases: [critical temperature reached, HARDWARE PROTECTION shutdown, HARDWARE PROTECTION reboot]
    matches: ["reboot: HARDWARE PROTECTION shutdown (Temperature too high)"]
    ignores: ["thermal LNXTHERM:00: registered as thermal_zone0"]

  - id: cpu-throttled
    title: CPU was slowed by heat
    cause: none
    advice: The CPU slowed itself; this ends no job, but it can make this node a straggler.
    phrases: ["above threshold, cpu clock"]
    matches: ["CPU17: Package temperature is above threshold, cpu clock is throttled (total events = 91)"]
    ignores: ["CPU17: Package temperature/speed normal (total events = 91)"]
