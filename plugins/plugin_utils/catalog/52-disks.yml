---
# Local disks and their file systems.
defaults:
  log: kernel
signatures:
  - id: disk-failed
    title: local disk failed
    cause: node
    widespread: storage
    advice: A local disk failed or stopped answering; drain the node and check the disk's SMART log.
    phrases:
      - controller is down; will reset
      - "timeout, reset controller"
      - "timeout, disable controller"
      - Identify Controller failed
      - "error detected, reset controller"
      - Device not ready; aborting
      - Removing after probe failure
      - Disabling device after reset failure
      - "critical medium error, dev"
      - Unrecovered read error
      - rejecting I/O to offline device
      - "Disk failure on "
      - controller due to AER
      - controller due to persistent internal error
      - "failure state error detected, request disconnect"
      - Device offlined - not ready after error recovery
      - "critical target error, dev nvme"
    # A sound disk may refuse these optional commands.
    unless: 'target error.{0,80}\((?:DISCARD|WRITE_ZEROES)\)'
    matches:
      - "nvme nvme2: I/O 17 QID 4 timeout, reset controller"
      - "critical medium error, dev nvme2n1, sector 90210 op 0x0:(READ)"
    ignores: ["nvme nvme2: Shutdown timeout set to 10 seconds"]

  - id: disk-failing
    title: local disk reports that it is failing
    cause: node
    weight: weak
    advice: The disk's own check has failed; copy what matters off it, and have it replaced.
    phrases: ["self-assessment test result: FAILED", FAILED SMART self-check, "SMART Failure: ", "SMART Health Status: "]
    unless: 'Status: OK'
    matches: ["SMART overall-health self-assessment test result: FAILED!", "Device: /dev/sdc, SMART Failure: WARNING - DRIVE FAILING"]
    ignores: ["SMART Health Status: OK", "Device: /dev/sdc [SAT], 2 Currently unreadable (pending) sectors"]

  - id: disk-controller-stuck
    title: disk controller stopped answering
    cause: node
    weight: weak
    advice: The RAID or SAS controller hung or was reset; check its firmware and its event log.
    phrases:
      - commands to complete for scsi
      - FW in FAULT state
      - killing adapter
      - fault_state(0x
      - controller lockup detected
      - reset request. SCSI hang
      - PQI reset failed
    pattern: megaraid|megasas|mpt\dsas|hpsa|aacraid|smartpqi
    matches: ["mpt3sas_cm0: fault_state(0x2622)!", "megaraid_sas 0000:18:00.0: Reset failed, killing adapter scsi2."]
    ignores: ["megaraid_sas 0000:18:00.0: FW now in Ready state"]

  - id: disk-link-error
    title: local disk missed commands
    cause: node
    weight: weak
    widespread: storage
    advice: A local disk failed commands or would not reset; check its cable and its SMART log.
    phrases:
      - "failed command: READ"
      - "failed command: WRITE"
      - "failed command: FLUSH"
      - "error: { UNC"
      - "reset failed, giving up"
      - COMRESET failed
      - "Sense Key : Medium Error"
      - "Sense Key : Hardware Error"
      - Reading CAP failed
      - Identify NS List failed
    pattern: '\bata\d{1,3}[.:]|\[sd[a-z]{1,3}\]|nvme\d'
    matches: ["ata3.00: failed command: WRITE FPDMA QUEUED", "sd 2:0:0:0: [sdc] tag#4 Sense Key : Medium Error [current]"]
    ignores: ["sr 1:0:0:0: [sr0] tag#4 Sense Key : Medium Error [current]", "ata3: SATA link down (SStatus 0 SControl 300)"]

  - id: disk-io-error
    title: I/O errors on a local disk
    cause: node
    weight: weak
    widespread: storage
    advice: Reads or writes of a local disk failed; check the disk and its file system.
    phrases:
      - "I/O error, dev "
      - Buffer I/O error on dev
      - Remounting filesystem read-only
      - EXT4-fs error
      - Shutting down filesystem
      - Filesystem has been shut down
      - "timeout, aborting"
      - I/O Error (sct
      - Aborting journal on device
      - metadata I/O error
      - Corruption detected
      - Log I/O Error
      - Corruption of in-memory data
      - BTRFS error (device
      - Identify namespace failed
    pattern: nvme\d|\b(?:sd|vd|xvd)[a-z]|\b(?:md|dm-)\d
    # The disk does not know the command, or one of its fields.
    unless: 'sct 0x0 / sc 0x[12]\)'
    matches: ["blk_update_request: I/O error, dev sdb, sector 90210 op 0x1:(WRITE)"]
    ignores: ["blk_update_request: I/O error, dev fd0, sector 0 op 0x0:(READ)", "I/O error, dev loop3, sector 0"]
