# The floors of an acceptance test. A figure takes the first row that fits it.
#
# A row has a `floor`, in FLOP/s or bytes a second, and its `source`; OWNER/NAME is a repository on GitHub. Or it has a
# `share`, and the floor is derived: from the data sheet for products and memory, from the row's NVLink rate if it has
# one, and otherwise from the GPU's PCIe link. The shares are our own choice. They are low, so as to refuse broken
# hardware and never a healthy design, and --floors-from gives closer floors.
#
# `gpus` are words of the driver's name for a whole GPU. The collectives' rows are for NCCL within one node.

# Nobody publishes a floor for products. DCGM sets its floors at 75% of a measured value, and so do these two.
- figures: [products]
  gpus: [H100 HBM3]
  floor: 547.5e12
  source: "derived: 75% of the 730 TFLOP/s that huggingface/gpu-fryer gives as typical"
- figures: [products]
  gpus: [A100 SXM4]
  floor: 202.5e12
  source: "derived: 75% of the 270 TFLOP/s that huggingface/gpu-fryer gives as typical"
# These have about 70 W. A healthy T4 does 24 of its 65 TFLOP/s (NVIDIA's developer forum, thread 264462).
- figures: [products]
  gpus: [T4, L4]
  share: 0.25
- figures: [products]
  share: 0.4

- figures: [memory bandwidth]
  gpus: [H100 HBM3]
  floor: 1905e9
  source: NVIDIA/DCGM (diag-skus.yaml.in)
# That is 57% of the H100's data sheet.
- figures: [memory bandwidth]
  share: 0.55

# Some hosts give these boards an older PCIe than Azure's do.
- figures: [host copies]
  gpus: [H100 HBM3]
  pcie_generation: 5
  floor: 48e9
  source: Azure/azurehpc-health-checks
- figures: [host copies]
  gpus: [A100 SXM4]
  pcie_generation: 4
  floor: 21e9
  source: Azure/azurehpc-health-checks
- figures: [host copies]
  share: 0.5

- figures: [all-reduce]
  gpus: [H100 HBM3]
  least_gpus: 8
  floor: 460e9
  source: Azure/azurehpc-health-checks, with NVLS; without it a healthy node gives about 366 GB/s
- figures: [all-reduce]
  gpus: [A100 SXM4]
  least_gpus: 8
  floor: 228e9
  source: Azure/azurehpc-health-checks

# A board of four has no switch, so fewer than four of its GPUs cannot use all their links. Azure's floors between two
# GPUs are for the copy engines, which NCCL's sends do not use. 15% is still more than PCIe could carry.
- {figures: &collectives [all-reduce, all-gather, reduce-scatter, all-to-all, broadcast],
   gpus: &ampere [A100 SXM4], least_gpus: 4, nvlink_gb_per_second: 300, share: 0.4}
- {figures: *collectives, gpus: &hopper [H100 HBM3, H200], least_gpus: 4, nvlink_gb_per_second: 450, share: 0.4}
- {figures: *collectives, gpus: &blackwell [B200, B300, GB200, GB300], least_gpus: 4, nvlink_gb_per_second: 900, share: 0.4}
- {figures: &sends [send-receive, pairs], gpus: *ampere, nvlink_gb_per_second: 300, share: 0.15}
- {figures: *sends, gpus: *hopper, nvlink_gb_per_second: 450, share: 0.15}
- {figures: *sends, gpus: *blackwell, nvlink_gb_per_second: 900, share: 0.15}

# Cards may share a PCIe switch, and may have to send through the host's memory.
- figures: [all-reduce, all-gather, reduce-scatter, all-to-all, broadcast, send-receive, pairs]
  share: 0.05
