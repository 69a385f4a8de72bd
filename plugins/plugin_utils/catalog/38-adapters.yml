---
# A node's own network adapters, ports and cables, and the tools that query them.
signatures:
  - id: nic-failed
    title: network adapter failed
    cause: node
    log: kernel
    lasting: true
    widespread: network
    advice: The network adapter or its firmware failed; drain the node and reset the adapter.
    phrases:
      - device's health compromised
      - Health issue observed
      - firmware internal error
      - health recovery flow aborted
      - health recovery failed
      - failed with error code -
      - "mlx5_core: probe of"
      - "mlx4_core: probe of"
      - probe with driver mlx5_core failed
      - Will cause a leak of a command resource
      - Firmware over
      - irisc not responding
      - ": synd 0x"
      - "Skipping wait for vf pages stage, device is in internal error"
      - unrecoverable hardware error
      - ICM fetch PCI error
      - handling bad device here
      - Timed out waiting for FW
      - Keep alive watchdog timeout
      - Admin queue is closed
      - PCI slot is unavailable
      - High temperature on sensors
      - Internal error detected
      - device is going to be reset
      - Catastrophic error detected
      - firmware CRC error
      - HW fatal error
      - async EQ buffer overrun
      - "): Fatal error "
      - Driver is in error state
      - PCI reads still not working
      - Firmware is not responsive
      - mlx5_load_one failed
      - mlx5_init_one failed
      - mlx5_pci_init failed
      - probe with driver bnxt_en failed
      - "bnxt_en: probe of"
      - probe with driver efa failed
      - "efa: probe of"
      - Firmware not responding, status
      - Detected firmware fatal condition
      - Fatal firmware reset event
      - Firmware reset aborted
      - FW STALL Detected
      - HW init failed, aborting
      - MC assert!
      - Power cycle needed
      - Power cycle is needed
      - "Device isn't ready, "
      - Reset indication didn't turn
      - device didn't send any completion for admin cmd
    pattern: mlx[45]|mthca|bnxt|bnx2x|hfi1|\befa
    unless: 'severity\(\d\) (?:NOTICE|INFO|WARNING|DEBUG)|Non-fatal|High temperature on sensors with bit set 0+ 0+$'
    matches:
      - "mlx5_core 0000:5e:00.0: poll_health:819:(pid 0): device's health compromised - reached miss count"
      - "mlx5_core 0000:5e:00.0: wait_func:1137:(pid 77): CREATE_MKEY(0x200) timeout. Will cause a leak of a command resource"
      - "mlx5_core 0000:5e:00.0: poll_health:971:(pid 0): Fatal error 3 detected"
    ignores: ["mlx5_core 0000:5e:00.0: mlx5_pcie_event:301:(pid 9): Detected insufficient power on the PCIe slot (27W)."]

  - id: nic-stalled
    title: network adapter stalled or was reset
    cause: node
    log: kernel
    weight: weak
    widespread: network
    advice: The adapter missed a command or was reset, which breaks its connections; check its firmware and its temperature.
    phrases:
      - starting health recovery flow
      - canceled on out of queue timeout
      - timed out while waiting for a slot
      - while waiting for command semaphore
      - FW did not return all pages
      - timed out (go bit not cleared)
      - FW sync reset timeout
      - PCI link not ready
      - failed recovering from a tx_timeout
      - "Error (timeout: "
      - due to firmware status
      - Firmware init phase
      - Cannot re-enable PCI device after reset
      - RX ring reset failed
      - Wait for completion (polling) timeout
      - Keep alive watchdog timeout
      - device didn't send a completion
      - Lost TX completions are above
      - lost tx completions is above
      - ENA admin queue is not in running state
      - Trigger reset is on
      - Reset adapter unexpectedly
      - transmit timed out, resetting
      - Reset attempt failed
      - Detected Hardware Unit Hang
      - Detected Tx Unit Hang
      - "tx_timeout recovery "
      - Adapter removed
      - PCIe link lost
    pattern: 'mlx[45]|bnxt|\b(?:efa|ena|ice|i40e|ixgbe|igb|igc|e1000e|tg3) [\da-f]{4}:|\bena\d:|lost tx completions'
    matches:
      - "bnxt_en 0000:5e:00.0 ens2np0: Error (timeout: 500015) msg {0x23 0x41a} len:0"
      - "ena 0000:00:05.0 eth0: Keep alive watchdog timeout."
      - "ena 0000:00:05.0 eth0: Trigger reset is on"
    ignores: ["mlx5_core 0000:5e:00.0: PCI Sync FW Update Reset Ack. Device reset is expected.", "LoRA Adapter removed"]

  - id: nic-fatal-event
    title: network adapter had a fatal error
    cause: node
    widespread: network
    advice: This node's adapter reported a fatal error; drain the node and reset the adapter.
    phrases: [local catastrophic error, IBV_EVENT_DEVICE_FATAL]
    unless: work queue|on [QC]P
    matches: ["gpu07:51:90 [2] transport/net_ib.cc:180 NCCL WARN NET/IB : mlx5_2:1 async fatal event: local catastrophic error"]
    ignores: ["NCCL WARN NET/IB : mlx5_2:1 Got non-fatal async event: port active(9)"]

  - id: nic-cable
    title: cable or transceiver fault
    cause: network
    log: kernel
    weight: weak
    blames: reporter
    advice: A cable or transceiver of this node is unplugged, faulty or too hot; have it checked.
    phrases: ["Port module event[error]", Cable unplugged]
    matches: ["mlx5_core 0000:5e:00.0: Port module event[error]: module 0, Cable error, Bad or shorted cable/module"]
    ignores: ["mlx5_core 0000:5e:00.0: Port module event: module 0, Cable plugged"]

  - id: link-down
    title: network link went down
    cause: network
    log: kernel
    weight: weak
    blames: reporter
    advice: A network link of this node went down or stopped sending; check its cable and switch port.
    phrases: [": Link down", NIC Link is Down, "NETDEV WATCHDOG:", TX timeout detected, "transmit timeout: latency", " Link DOWN"]
    pattern: mlx\d|\b(?:eth|en[ops]|ib[ps]?|bond|rdma|hsn)\d|bnxt|NIC Link|NETDEV
    unless: pciehp|\bata\d|SATA|nvlink|veth|docker|cali|pcie\b
    matches: ["mlx5_core 0000:5e:00.0 ens2np0: Link down", "NETDEV WATCHDOG: ens2np0 (mlx5_core): transmit queue 4 timed out"]
    ignores: ["ata3: SATA link down (SStatus 0 SControl 300)", "mlx5_core 0000:5e:00.0 ens2np0: Link up"]

  - id: ib-port-error
    title: InfiniBand or RoCE port went down
    cause: network
    blames: reporter
    advice: An InfiniBand or RoCE port of this node went down; check its cable, its switch port and the adapter.
    phrases: [": port error", IBV_EVENT_PORT_ERR, "port is down"]
    pattern: async|IBV_EVENT|mlx\d
    matches: ["gpu07:51:90 [2] transport/net_ib.cc:210 NCCL WARN NET/IB : mlx5_2:1 Got non-fatal async event: port error(10)"]
    ignores: ["NCCL WARN NET/IB : mlx5_2:1 Got async event : client reregistration"]

  - id: rdma-adapter-unusable
    title: no usable RDMA adapter
    cause: unknown
    advice: The adapter is dead or its driver is not loaded, or a container lacks /dev/infiniband; run ibstat on the node itself.
    phrases:
      - sys files not found (/sys/class/infiniband
      - No IB devices found
      - Failed to get IB devices list
      - IB device can't be found
      - stat of IB device
      - can't open UMAD port
      - is ib_umad module loaded
      - Did not detect devices
      - Call to ibv_open_device failed
      - Call to ibv_query_device failed
      - Call to ibv_query_port failed
      - "NET/IB : Unable to open device"
      - No MST devices were found
    unless: NCCL INFO
    matches: ["ibpanic: [4410] main: stat of IB device 'mlx5_3' failed: No such file or directory"]
    ignores: ["NCCL INFO NET/IB : No device found."]
