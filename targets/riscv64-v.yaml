format: 1
extends: families/riscv64.yaml
description: RISC-V rv64gcv
aliases: [riscv64+v, riscv]
similar-cpus: ["*"]
llvm:
  cpu: generic-rv64
  features: +m,+a,+f,+d,+c,+v
  cycles-cpu: sifive-p670
measured: measured/riscv64-v.json
