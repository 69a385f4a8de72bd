---
# The numbered errors of NVIDIA's kernel driver: Xid and SXid.
defaults:
  log: kernel
signatures:
  - id: xid-154-cleared
    title: GPU no longer needs recovery
    cause: none
    advice: The GPU no longer needs a recovery action.
    phrases: [GPU recovery action changed]
    pattern: 'to 0x0+ \(None\)'
    matches: ["NVRM: Xid (PCI:0000:3b:00): 154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)"]
    ignores: ["NVRM: Xid (PCI:0000:3b:00): 154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)"]

  - id: xid-nvlink-nonfatal
    title: NVLink error was corrected
    cause: none
    advice: The link recovered by itself; only an Xid 154 after it would ask for more.
    phrases: ["NVRM: Xid"]
    pattern: '\): (?:14[4-9]|150),.{0,120}\bNon-?fatal'
    matches: ["NVRM: Xid (PCI:0008:01:00): 145, RLW_SRC_TRACK Nonfatal XC1 i0 Link 03 (0x04000001 0x00000008)"]
    ignores: ["NVRM: Xid (PCI:0008:01:00): 149, NETIR_LINK_EVT  Fatal   XC0 i0 Link 07 (0x02000001 0x00000000)"]

  - id: xid-earlier
    title: GPU driver reported Xid {code}
    cause: unknown
    advice: Look the earlier Xid up in NVIDIA's Xid catalog.
    phrases: [caused by previous Xid, all channels for critical error]
    pattern: '(?:previous Xid|critical error) (?P<code>\d{1,3})\b'
    matches: ["NVRM: Xid (PCI:0000:3b:00): 45, pid=4410, name=python, Ch 00000002 caused by previous Xid 201"]
    ignores: ["NVRM: Xid (PCI:0000:3b:00): 45, pid=4410, name=python, Ch 00000002"]
    codes: &xid_codes
      - codes: [11, 13, 25, 31, 43, 69, 137]
        title: GPU kernel faulted (Xid {code})
        cause: application
        weight: weak
        advice: A kernel of the program faulted and the GPU is healthy; run it under compute-sanitizer.
      - codes: [32, 39-41, 47, 65, 68, 70-73, 75-77, 80, 82-86, 88, 89, 96-105, 126-135, 139]
        title: GPU copy or command engine faulted (Xid {code})
        cause: application
        weight: weak
        advice: A copy, video or command engine faulted; rerun, and suspect the GPU only if it recurs across programs.
      - codes: [8, 37, 38, 44, 60, 66, 67, 174]
        title: GPU driver stopped a channel (Xid {code})
        cause: unknown
        advice: The driver stopped a channel, which a program or the driver can cause; rerun and watch this GPU.
      - codes: [14, 45, 87, 106-108, 141, 152, 153, 162-165]
        title: GPU driver notice (Xid {code})
        cause: none
        advice: This follows an abort or another error, or only informs; it needs no action.
      - codes: [63, 92, 93, 121, 160, 176]
        title: GPU error was corrected (Xid {code})
        lasting: true
        cause: none
        advice: The hardware corrected or worked round an error; reset the GPU when it is idle, and watch it.
      - codes: [157, 161]
        title: GPU could not retire a faulty part (Xid {code})
        cause: unknown
        advice: NVIDIA asks for no action at once; have the vendor check this GPU.
      - codes: [79]
        title: GPU has fallen off the bus (Xid {code})
        cause: node
        lasting: true
        advice: The GPU has fallen off the PCIe bus; drain the node, reboot it, and check the GPU's power and seating.
      - codes: [48, 64, 95, 140, 171, 172, 175]
        title: uncorrectable GPU memory error (Xid {code})
        cause: node
        lasting: true
        advice: GPU memory had an uncorrectable error; drain the node and reset the GPU, and replace it if this recurs.
      - codes: [94]
        title: contained GPU memory error (Xid {code})
        cause: node
        advice: A GPU memory error was contained and ended this program alone; rerun, and reset the GPU when it is idle.
      - codes: [74, 136, 144-150, 155, 173]
        title: NVLink failed (Xid {code})
        cause: node
        lasting: true
        widespread: network
        advice: An NVLink failed, at this GPU or at its far end; drain the node and reset its GPUs.
      - codes: [46, 62, 110, 119, 120, 143, 156, 158, 159, 167, 169]
        title: GPU or its firmware stopped answering (Xid {code})
        cause: node
        lasting: true
        advice: The GPU or its firmware stopped answering; drain the node and reset the GPU.
      - codes: [109]
        title: GPU stopped switching between programs (Xid {code})
        cause: node
        lasting: true
        program_can_cause: true
        advice: The GPU could not leave a running kernel; drain the node and reset the GPU.
      - codes: [154]
        title: GPU needs a reset or reboot (Xid {code})
        cause: node
        lasting: true
        cleared_by: [xid-154-cleared]
        advice: The driver says that this GPU needs the recovery it names; drain the node and do that.
      - codes: [54]
        title: GPU lacks auxiliary power (Xid {code})
        cause: node
        lasting: true
        advice: The board lacks auxiliary power; drain the node and check the GPU's power cables.
      - codes: [57-59, 61, 78, 81, 90, 122-125, 142, 151, 166, 168, 170, 182]
        title: GPU firmware or hardware fault (Xid {code})
        cause: node
        weight: weak
        advice: The GPU's firmware or hardware reported a fault; run nvidia-bug-report.sh and reset the GPU.

  - id: xid
    title: GPU driver reported Xid {code}
    cause: unknown
    advice: Look this Xid up in NVIDIA's Xid catalog.
    phrases: ["NVRM: Xid", "Xid (PCI:"]
    pattern: '\bXid \([^)]{0,60}\): {0,4}(?P<code>\d{1,3})\b(?:, pid=(?P<pid>\d{1,9}))?'
    matches: ["NVRM: Xid (PCI:0000:3b:00 GPU-I:05 GPU-CI:00): 250, new", "NVRM: Xid (0000:3b:00): 201, Channel 00000001"]
    ignores: ["nvidia-nvswitch2: SXid (PCI:0000:c5:00.0): 20001, Non-fatal, Link 11 TX Replay Error"]
    codes: *xid_codes

  - id: xid-reported
    title: GPU driver reported Xid {code}
    cause: unknown
    log: job
    advice: Look this Xid up in NVIDIA's Xid catalog.
    phrases:
      - XidCriticalError
      - XID error
      - Detected XID
      - "error (XID "
    pattern: >-
      (?:XidCriticalError: Xid=|error \(XID |(?:detected|critical|got) XID(?: error)?:? )(?P<code>\d{1,3})\b(?!
      errors)
    unless: skipping|ignor
    matches: ["XidCriticalError: Xid=201 on Device=GPU-0f3c; marking device as unhealthy"]
    ignores: ["# HELP DCGM_FI_DEV_XID_ERRORS Value of the last XID error encountered."]
    codes: *xid_codes

  - id: sxid-stall
    title: NVSwitch error that can stall a job
    cause: unknown
    advice: The NVSwitch survived, but this error can stall a job; if it did, reset the node's GPUs and switches.
    phrases:
      - SXid (
      - NVSwitch non-fatal error
    pattern: '\): (?:11004|12028|19084), Non-?fatal|non-fatal error (?:11004|12028|19084)\b'
    matches: ["nvidia-nvswitch1: SXid (PCI:0000:c4:00.0): 12028, Non-fatal, Link 40 egress non-posted PRIV error (First)"]
    ignores: ["nvidia-nvswitch1: SXid (PCI:0000:c4:00.0): 12028, Severity 0 Engine instance 40 Sub-engine instance 00"]

  - id: sxid-nonfatal
    title: NVSwitch error was corrected
    cause: none
    advice: The NVSwitch corrected this error; watch it if it is frequent.
    phrases:
      - SXid (
      - NVSwitch non-fatal error
    pattern: '\): (?P<detail>\d{5}), (?:Non-?fatal|Correctable|Severity 0)|non-fatal error \d{5}'
    matches:
      - "nvidia-nvswitch2: SXid (PCI:0000:c5:00.0): 20001, Non-fatal, Link 11 TX Replay Error"
      - "nvidia-nvswitch2: SXid (PCI:0000:c5:00.0): 11012, Correctable, Link 11 Single bit ECC errors"
      - "[ERROR] [tid 911] detected NVSwitch non-fatal error 20001 on fid 0"
    ignores: ["nvidia-nvswitch2: SXid (PCI:0000:c5:00.0): 20034, Fatal, Link 11 LTSSM Fault Up"]

  - id: sxid-fatal
    title: fatal NVSwitch error
    cause: node
    lasting: true
    widespread: network
    advice: An NVSwitch had a fatal error; drain the node, reset its GPUs and switches, and restart Fabric Manager.
    phrases:
      - SXid (
      - NVSwitch fatal error
      - fatal NvSwitch SXID
      - Detected fatal errors on NvSwitch
    pattern: >-
      \): (?P<detail>\d{5}), (?:Fatal|Severity [12])|\): (?:10003|12020|22003|22011|230[01]\d),|NVSwitch
      fatal|\bfatal (?:errors on )?NvSwitch
    matches:
      - "nvidia-nvswitch2: SXid (PCI:0000:c5:00.0): 20034, Fatal, Link 11 LTSSM Fault Up"
      - "nv-fabricmanager[911]: detected NVSwitch fatal error 20034 on fid 0 on NVSwitch pci bus id 00000000:C5:00.0"
      - Detected fatal errors on NvSwitch 9 link 4
    ignores: ["nvidia-nvswitch2: SXid (PCI:0000:c5:00.0): 20001, Data {0x00000001, 0x00000000}"]
