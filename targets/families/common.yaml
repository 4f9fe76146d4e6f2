# What holds on every target that extends this file.
format: 1
costs:
  - {op: ret, cost: 0, source: returns are not work}
  - {op: unreachable, cost: 0, source: emits no code}
  - {op: freeze, cost: 0, source: emits no code}
  - {op: extractvalue, cost: 0, source: an aggregate's members are separate registers}
  - {op: insertvalue, cost: 0, source: an aggregate's members are separate registers}
  # Intrinsics that only inform the optimizer.
  - {op: llvm.assume, cost: 0, source: emits no code}
  - {op: llvm.lifetime.start, cost: 0, source: emits no code}
  - {op: llvm.lifetime.end, cost: 0, source: emits no code}
  - {op: llvm.invariant.start, cost: 0, source: emits no code}
  - {op: llvm.invariant.end, cost: 0, source: emits no code}
  - {op: llvm.launder.invariant.group, cost: 0, source: emits no code}
  - {op: llvm.strip.invariant.group, cost: 0, source: emits no code}
  - {op: llvm.experimental.noalias.scope.decl, cost: 0, source: emits no code}
  - {op: llvm.sideeffect, cost: 0, source: emits no code}
  - {op: llvm.donothing, cost: 0, source: emits no code}
  - {op: llvm.fake.use, cost: 0, source: emits no code}
  - {op: llvm.pseudoprobe, cost: 0, source: emits no code}
  - {op: llvm.expect, cost: 0, source: emits no code}
  - {op: llvm.expect.with.probability, cost: 0, source: emits no code}
  - {op: llvm.is.constant, cost: 0, source: emits no code}
  - {op: llvm.objectsize, cost: 0, source: emits no code}
  - {op: llvm.annotation, cost: 0, source: emits no code}
  - {op: llvm.var.annotation, cost: 0, source: emits no code}
  - {op: llvm.ptr.annotation, cost: 0, source: emits no code}
  - {op: llvm.arithmetic.fence, cost: 0, source: emits no code}
