format: 1
extends: gfx1201.yaml
description: gfx1201 with +real-true16
variant-of: gfx1201
aliases: [gfx1201+real-true16]
llvm: {features: +real-true16}
measured: measured/gfx1201-true16.json
