---
# NCCL and RCCL, where the network is not at fault: wrong calls, wrong settings and NVLink.
signatures:
  - id: nccl-size-mismatch
    title: ranks disagree on a collective
    cause: application
    blames: nobody
    advice: Ranks called a collective with different sizes or settings; the Flight Recorder shows which rank differs.
    phrases:
      - "message truncated : receiv"
      - collective mismatch
      - Detected mismatch between collectives
      - op.preamble.length
      - Mismatched collective
      - "message truncated: receiv"
      - MPI_ERR_TRUNCATE
    matches: ["NCCL WARN NET/Socket : peer 10.1.0.7<40211> message truncated : receiving 4096 bytes instead of 1024."]
    ignores: ["The log message truncated here"]

  - id: nccl-duplicate-gpu
    title: two ranks use one GPU
    cause: application
    blames: nobody
    advice: Give each rank a GPU of its own, with torch.cuda.set_device(LOCAL_RANK), and start no more ranks a node than it has GPUs.
    phrases: [Duplicate GPU detected]
    matches: ["NCCL WARN Duplicate GPU detected : rank 0 and rank 8 both on CUDA device 1b000"]
    ignores: ["8 GPUs detected"]

  - id: nccl-invalid-usage
    title: NCCL was called wrongly
    cause: application
    weight: general
    blames: nobody
    advice: NCCL was called wrongly; its own WARN line (NCCL_DEBUG=WARN) says how.
    phrases:
      - ncclInvalidUsage
      - ncclInvalidArgument
      - invalid usage (run with
      - "invalid usage, NCCL"
      - invalid argument (run with
      - "failed: invalid usage"
      - ranks has already checked in
      - mismatch in rank count from procs
    matches: ["ncclInvalidUsage: This usually reflects invalid usage of NCCL library."]
    ignores: ["usage: train.py [-h]"]

  - id: nccl-no-interface
    title: the chosen network interface does not exist
    cause: application
    advice: NCCL or Gloo was pointed at a network that this node lacks; check NCCL_SOCKET_IFNAME, NCCL_NET and NCCL_IB_HCA.
    phrases:
      - no socket interface found
      - "Unable to find address for:"
      - "NCCL WARN Error: network "
      - No usable listening interface found
      - No IP interface found
    matches: ["NCCL WARN Bootstrap : no socket interface found"]
    ignores: ["NCCL INFO NET/IB : No device found."]

  - id: nvlink-peers-cut-off
    title: GPUs cannot use their NVLinks
    cause: node
    weight: weak
    widespread: application
    advice: GPUs that NVLink joins cannot reach each other; check nvidia-smi nvlink -s, Fabric Manager and IMEX on this node.
    phrases: [P2P is disabled between NVLINK connected GPUs, is available but not working on this system]
    unless: NCCL INFO
    matches: ["NCCL WARN P2P is disabled between NVLINK connected GPUs 3 and 0."]
    ignores: ["NCCL INFO P2P is disabled between connected GPUs 1 and 0."]

  - id: nvls-failed
    title: NVLink SHARP could not be set up
    cause: node
    weight: weak
    widespread: application
    advice: NVLink SHARP could not be set up; restart Fabric Manager and reset the GPUs, or set NCCL_NVLS_ENABLE=0.
    phrases:
      - Failed to bind NVLink SHARP
      - "transport/nvls.cc:"
    pattern: 'Failed to bind NVLink|WARN Cuda failure (?:1|401) '''
    matches:
      - "NCCL WARN Failed to bind NVLink SHARP (NVLS) Multicast memory of size 2097152 : CUDA error 401"
      - gpu07:51:90 [0] transport/nvls.cc:90 NCCL WARN Cuda failure 401 'the operation cannot be performed in the present state'
    ignores:
      - NCCL INFO NVLS multicast support is available on dev 0
      - gpu07:51:90 [0] transport/nvls.cc:90 NCCL WARN Cuda failure 2 'out of memory'
