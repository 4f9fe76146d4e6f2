"""Random OpenCL kernels with branches, loops, switches, early exits and gotos, on uniform and divergent values."""

import random

_VARIABLES = ["a", "b", "c", "d"]


def _expression(rng):
    def operand():
        return rng.choices([*_VARIABLES, "n", "lane", str(rng.randrange(9))], [3, 3, 3, 3, 3, 1, 3])[0]

    form = rng.choices(["{} + {}", "{} ^ {}", "{} * {}", "in[{} + {}]", "first({} - {})"], [4, 2, 2, 4, 1])[0]
    return form.format(operand(), operand())


def _statements(rng, depth, in_loop):
    def body(loop=in_loop):
        return "{ " + _statements(rng, depth - 1, loop) + " }"

    def test():
        return f"(({_expression(rng)}) & {rng.choice((1, 3, 6))})"

    leave = ["return", "goto done", *["break", "continue"] * 2 * in_loop]
    forms = [
        lambda: f"{rng.choice(_VARIABLES)} += {_expression(rng)};",
        lambda: f"out[{rng.choice(_VARIABLES)}] = {_expression(rng)};",
        lambda: f"if {test()} {rng.choice(leave)};",
        lambda: f"if {test()} {body()} else {body()}",
        lambda: f"for (uint i = 0; i < ({_expression(rng)}); i++) {{ a += i; {body(True)} }}",
        lambda: f"do {{ b += in[b]; {body(True)} }} while {test()};",
        lambda: f"switch {test()} {{ case 0: {body()} case 1: {body()} break; default: {body()} }}",
    ]
    chosen = rng.choices(forms, [5, 2, 1, *([2, 2, 1, 1] if depth else [0] * 4)], k=rng.randint(1, 3))
    return " ".join(form() for form in chosen)


def random_source(seeds):
    kernels = [
        f"kernel void k{seed}(global uint *out, global const uint *in, uint n, uint a, uint b, uint c, uint d) {{\n"
        "  uint lane = __builtin_amdgcn_workitem_id_x();\n"
        f"  {_statements(rng, 3, False)}\n  {_statements(rng, 2, False)}\n"
        "done:\n  out[0] = a; out[1] = b; out[2] = c; out[3] = d;\n}\n"
        for seed in seeds
        for rng in [random.Random(seed)]
    ]
    return "#define first __builtin_amdgcn_readfirstlane\n" + "".join(kernels)
