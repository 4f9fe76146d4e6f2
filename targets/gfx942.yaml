format: 1
extends: families/amdgpu-dot4.yaml
description: AMD CDNA 3 (MI300), 64 lanes a wave
similar-cpus: [gfx90a, gfx94*, gfx95*, gfx9-4*]
llvm: {cpu: gfx942, cycles-cpu: gfx942}
measured: measured/gfx942.json
