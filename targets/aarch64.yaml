format: 1
extends: families/aarch64.yaml
description: AArch64 with NEON
similar-cpus: ["*"]
llvm: {cpu: generic, cycles-cpu: generic}
core: {in-order: true, results-in-order: true}
measured: measured/aarch64.json
