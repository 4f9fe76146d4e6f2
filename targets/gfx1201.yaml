format: 1
extends: families/amdgpu.yaml
description: AMD RDNA 4, with real-true16
aliases: [gfx1201+real-true16]
similar-cpus: [gfx12*, gfx13*]
llvm: {cpu: gfx1201, cycles-cpu: gfx1201}
divergence: {lanes: 32}
measured: measured/gfx1201.json
