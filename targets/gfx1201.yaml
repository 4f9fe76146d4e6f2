format: 1
extends: families/amdgpu-dot4.yaml
description: AMD RDNA 4; real-true16 is off, as in LLVM 22
aliases: [gfx1201-real-true16, gfx1201-fake16]
similar-cpus: [gfx12*, gfx13*]
llvm: {cpu: gfx1201, cycles-cpu: gfx1201}
divergence: {lanes: 32}
measured: measured/gfx1201.json
