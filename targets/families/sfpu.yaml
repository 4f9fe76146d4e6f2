# Tenstorrent's vector units. An IR value is one lane's, so <8 x i1> is eight separate conditions.
# LLVM has no back end for them: rows are measured through `costmodel sfpu compile`.
format: 1
extends: common.yaml
registers:
  lreg: {count: 8, bits: 32, holds: [int, fp, vector, mask], arguments: 8}
types:
  pointer-bits: 32
  scalars: [i32, float]
  widest-scalar: 32
  vector-bits: [32]  # With no vector elements: a vector is a register for each element.
divergence:
  lanes: 32
  source-opcodes: [load, call]  # Each lane loads its own element of Dst.
costs:
  # The only memory is Dst. An element of an array is a vector of it.
  - {op: load, cost: lanes, source: an SFPLOAD from Dst for each element}
  - {op: store, cost: lanes, source: an SFPSTORE to Dst for each element}
  - {op: address.offset, cost: 0, source: the immediate of SFPLOAD or SFPSTORE}
  - {op: getelementptr.offset, cost: 0, source: the driving core computes addresses}
  - {op: address.indexed, uniform: true, cost: 0, source: the driving core computes addresses}
  - {op: getelementptr, cost: 0, source: the driving core computes addresses}
  # Counters, and the branches on them.
  - {op: jump, cost: 0, source: every lane sits through every instruction}
  - {op: br, uniform: true, cost: 0, source: the driving core branches}
  - {op: switch, uniform: true, cost: 0, source: the driving core branches}
  - {op: icmp, uniform: true, cost: 0, source: the driving core counts}
  - {op: add, uniform: true, cost: 0, source: the driving core counts}
  - {op: sub, uniform: true, cost: 0, source: the driving core counts}
  # What the unit has no instructions for.
  - {op: address.indexed, uniform: false, cost: invalid, source: all lanes share one address}
  - {op: masked.gather, cost: invalid, source: all lanes share one address}
  - {op: masked.scatter, cost: invalid, source: all lanes share one address}
  - {op: atomicrmw, cost: invalid, source: no memory but Dst}
  - {op: cmpxchg, cost: invalid, source: no memory but Dst}
  - {op: fence, cost: invalid, source: no memory but Dst}
  - {op: alloca, cost: invalid, source: no stack}
  - {op: call, cost: invalid, source: no calls}
  - {op: frem, cost: invalid, source: the compiler has no expansion for it}
