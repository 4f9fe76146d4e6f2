format: 1
extends: gfx1100.yaml
description: gfx1100 with -real-true16
variant-of: gfx1100
aliases: [gfx1100-real-true16]
llvm: {features: -real-true16}
measured: measured/gfx1100-fake16.json
