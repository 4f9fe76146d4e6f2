# What holds on every target that extends this file.
format: 1
costs:
  - {op: ret, cost: 0, source: returns are not work}
  - {op: unreachable, cost: 0, source: emits no code}
  - {op: freeze, cost: 0, source: emits no code}
  - {op: extractvalue, cost: 0, source: an aggregate's members are separate registers}
  - {op: insertvalue, cost: 0, source: an aggregate's members are separate registers}
