format: 1
extends: families/amdgpu.yaml
description: AMD GCN 5 (Vega), 64 lanes a wave
similar-cpus: [gfx6*, gfx7*, gfx8*, gfx90*, "*"]
llvm: {cpu: gfx900, cycles-cpu: gfx900}
measured: measured/gfx900.json
