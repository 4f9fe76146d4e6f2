format: 1
extends: families/amdgpu-dot4.yaml
description: AMD RDNA 2
similar-cpus: [gfx10*]
llvm: {cpu: gfx1030, cycles-cpu: gfx1030}
divergence: {lanes: 32}
measured: measured/gfx1030.json
