"""Random C functions for one lane, free of undefined behaviour, with nested branches, loops, jumps and switches."""

import random

MAX_TRIPS = 9
"""Enough for every loop that has only a divergent exit."""

PRELUDE = """
typedef unsigned u;
#define INLINE static inline __attribute__((always_inline))
INLINE u clz(u x) { return x ? __builtin_clz(x) : 32; }
INLINE u ctz(u x) { return x ? __builtin_ctz(x) : 32; }
INLINE u magnitude(u x) { return (int)x < 0 ? -x : x; }
INLINE u to_int(float x) { return __builtin_fabsf(x) < 2e9f ? (int)x : 7; }
INLINE u funnel(u a, u b, u n) { return n & 31 ? a << (n & 31) | b >> (32 - (n & 31)) : a; }
#define least(T, a, b) __builtin_elementwise_min((T)(a), (T)(b))
#define most(T, a, b) __builtin_elementwise_max((T)(a), (T)(b))
"""

_CONSTANTS = "0 1 2 3 5 8 31 100 255 2047 2048 65535 0x12345 0x7fffffff 0x80000000 0xffffffff 0xfffff800".split()
_FORMS = [
    *(f"(E {op} E)" for op in "+ - & | ^ + -".split()),
    *("(E << (E & 31))", "(E >> (E & 31))", "(u)((int)E >> (E & 31))", "(E << S)", "(E >> S)", "(u)((int)E >> S)"),
    *("(E * E)", "(E * K)", "(~E)", "(-E)", "(C ? E : E)", "(C ? E : K)", "(u)(C)", "(E + (C))"),
    *("clz(E)", "ctz(E)", "(u)__builtin_popcount(E)", "magnitude(E)", "funnel(E, E, E)", "__builtin_bswap32(E)"),
    *(f"(u){which}({ty}, E, E)" for which in ("least", "most") for ty in ("int", "u")),
    *(f"(u)({ty})E" for ty in ("signed char", "unsigned char", "short", "unsigned short")),
    *("(u)((short)E * (signed char)E - (short)E)", "(u)__builtin_abs((short)E - (short)E)", "to_int(F)"),
]
_FLOATS = ["(float)(int)E", "(float)E", "(float)(short)E", "(F + F)", "(F - F)", "(F * F)", "(-F)", "(F * 0.75f)"]
_FLOATS += ["(F + 2.5f)", "__builtin_fabsf(F)", "(C ? F : F)"]


class _Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.variables = list("abcdefghklm"[: self.random.choice([3, 3, 4, 5, 6, 11])])
        self.counters = []
        self.labels = []
        self.serial = 0
        self.budget = self.random.randint(4, 14)

    def fill(self, form, depth):
        makers = {"E": self.expression, "C": self.condition, "F": self.real}
        makers |= {"K": lambda _: self.random.choice(_CONSTANTS) + "u", "S": lambda _: str(self.random.randint(1, 31))}
        return "".join(makers[each](depth - 1) if each in makers else each for each in form)

    def expression(self, depth):
        if depth <= 0 or self.random.random() < 0.25:
            return self.random.choice([*self.variables * 3, *self.counters, self.fill("K", 0)])
        return self.fill(self.random.choice(_FORMS), depth)

    def real(self, depth):
        return self.fill(self.random.choice(_FLOATS[:3] if depth <= 0 else _FLOATS), depth)

    def condition(self, depth):
        order = self.random.choice(["<", "<=", ">", ">=", "==", "!="])
        forms = [f"E {order} E", f"(int)E {order} (int)E", f"(int)E {order} (int)K", "(E & 1) != 0", "(E & 6) == 2"]
        forms += [f"(short)E {order} (short)E", f"E {order} K"]
        if depth > 0:
            forms += ["C && C", "C || C", "C != C", "!C", f"F {order} F", f"F {order} 12.5f"]
        if self.counters:
            counter = self.random.choice(self.counters)
            forms += [f"{counter} {order} 2", f"({counter} & 1) == 0"]
        return f"({self.fill(self.random.choice(forms), depth)})"

    def block(self, depth, in_loop):
        self.serial += 1
        label = f"end{self.serial}"
        self.labels.append(label)
        body = " ".join(self.statement(depth, in_loop) for _ in range(self.random.randint(1, 3)))
        self.labels.pop()
        return f"{{ {body} {label}:; }}"

    def statement(self, depth, in_loop):
        choice = self.random.choice
        self.budget -= 1
        kind = choice(["set", "set", "if", "if", "else", "else", "loop", "loop", "switch", "leave", "leave"])
        if kind == "set" or depth <= 0 or self.budget <= 0:
            return f"{choice(self.variables)} {choice(['=', '+=', '^=', '-='])} {self.expression(2)};"
        if kind == "leave":
            ways = [f"return {self.expression(1)}", f"goto {choice(self.labels)}", *["break", "continue"] * in_loop]
            return f"if {self.condition(1)} {{ {self.statement(0, False) * choice([0, 1])} {choice(ways)}; }}"
        if kind == "switch":
            cases = self.random.sample(range(8), self.random.randint(2, 5))
            arms = [
                f"{choice(self.variables)} = {self.fill('K', 0)}; break;"
                if len(cases) == 5
                else self.block(depth - 1, in_loop) + choice(["break;", "break;", ""])
                for _ in cases
            ]
            names = [f"case {case}" for case in cases[1:]] + [choice(["default", f"case {cases[0]}"])]
            body = " ".join(f"{name}: {arm}" for name, arm in zip(names, arms, strict=True))
            return f"switch ({self.expression(1)} & 7) {{ {body} }}"
        if kind == "loop":
            return self.loop(depth)
        otherwise = f" else {self.block(depth - 1, in_loop)}" if kind == "else" else ""
        return f"if {self.condition(1)} {self.block(depth - 1, in_loop)}{otherwise}"

    def loop(self, depth):
        self.serial += 1
        i, trips, start = f"i{self.serial}", self.random.randint(2, 11), self.expression(1)
        bound = self.random.choice(self.counters or ["3"])
        self.counters.append(i)
        heads = [
            f"for (u {i} = 0; {i} < {trips}; {i}++)",
            f"for (u {i} = 0; {i} < {trips} && {self.condition(1)}; {i}++)",
            f"for (u {i} = {trips}; (int){i} > 0; {i} -= 2)",
            f"for (u {i} = 1; {i} < {2**trips}; {i} *= 4)",
            f"for (u {i} = 0; {i} < ({bound} & 7); {i}++)",
            f"for (u {i} = {start} & 63; {i}; {i} >>= 1)",
        ]
        body = self.block(depth - 1 - (len(self.counters) > 1), True)
        self.counters.pop()
        return f"\n#pragma nounroll\n{self.random.choice(heads)} {body}"


def random_function(seed):
    """The text of `u fSEED(u a, u b, ...)`, which needs `PRELUDE`."""
    writer = _Writer(seed)
    body = "".join(writer.block(3, False) for _ in range(2))
    parameters = ", ".join(f"u {name}" for name in writer.variables)
    return f"u f{seed}({parameters}) {{ {body}\nreturn {' ^ '.join(writer.variables)}; }}\n"
