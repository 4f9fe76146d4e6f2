format: 1
extends: families/amdgpu-dot4.yaml
description: AMD RDNA 3, with real-true16
aliases: [gfx1100+real-true16]
similar-cpus: [gfx11*]
llvm: {cpu: gfx1100, cycles-cpu: gfx1100}
divergence: {lanes: 32}
measured: measured/gfx1100.json
