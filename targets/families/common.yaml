# What holds on every target that extends this file.
format: 1
intrinsics:
  "void ()": [trap, debugtrap]
  "void (i8 1)": [ubsantrap]
  "void (ptr, i32 0, i32 3, i32 1)": [prefetch]
  "i8 (i32, i32)": [scmp, ucmp]
  "i32 (i32, i32)": [scmp, ucmp, sshl.sat, ushl.sat]
  "i64 (i64, i64)": [sshl.sat, ushl.sat]
  "i32 (i32, i32, i32 3)": [smul.fix, umul.fix, smul.fix.sat, umul.fix.sat]
  "i64 (i64, i64, i32 3)": [smul.fix, umul.fix, smul.fix.sat, umul.fix.sat]
  "i8 (float)": [fptosi.sat, fptoui.sat]
  "i16 (float)": [fptosi.sat, fptoui.sat]
  "i32 (float)": [fptosi.sat, fptoui.sat, lround, lrint]
  "i64 (double)": [fptosi.sat, fptoui.sat, lround, llround, lrint, llrint]
  "i1 (float, i32 519)": [is.fpclass]
  "float (float)": [canonicalize]
  "double (double)": [canonicalize]
  "float (float, float)": [minimumnum, maximumnum]
  "double (double, double)": [minimumnum, maximumnum]
  "float (float, i32)": [ldexp, powi]
  "double (double, i32)": [ldexp, powi]
  "ptr (i32 0)": [returnaddress]
  "i64 ()": [readcyclecounter]
costs:
  - {op: phi, cost: 0, source: its copies are priced as `copy` on the edges that need them}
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
  - {op: llvm.va_end, cost: 0, source: emits no code}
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
