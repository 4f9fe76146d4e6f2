"""Seeded random reductions as IR, in every spelling that `slp` reads, with bystanders that get in its way.

No instruction has a flag that could make its result poison, and floats that may be reassociated take only values
whose sums and products are exact, so every form must give the very same bits.
"""

import random

INTEGER_KINDS = ("add", "add", "add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax")
KINDS = (*INTEGER_KINDS, "count", "count", "any", "all", "parity", "fadd", "fmul", "fmin", "fmax")
PREDICATES = ("eq", "ne", "slt", "sgt", "sle", "sge", "ult", "ugt", "ule", "uge")
SIZES = {"i8": 1, "i16": 2, "i32": 4, "i64": 8, "float": 4, "double": 8}


class Reduction:
    """`text` defines `@f(ptr %a, ptr %b, ptr %out, T %s, T %t, R %start)`. `%out` may be `%a`."""

    def __init__(self, seed):
        rng = self.rng = random.Random(seed)
        self.kind = KINDS[seed % len(KINDS)]
        self.is_mask = self.kind in ("count", "any", "all", "parity")
        self.is_float = self.kind[0] == "f" or (self.is_mask and rng.random() < 0.2)
        self.element = rng.choice(["float", "double"] if self.is_float else ["i8", "i8", "i16", "i16", "i32", "i64"])
        wider = [ty for ty in SIZES if (ty[0] == "i") != self.is_float and SIZES[ty] >= SIZES[self.element]]
        self.wide = rng.choice(wider)
        self.result = rng.choice(["i8", "i32", "i64"]) if self.kind == "count" else "i1" if self.is_mask else self.wide
        self.is_exact = self.kind[0] == "f" and (self.kind in ("fmin", "fmax") or rng.random() < 0.7)
        self.flags = rng.choice([" reassoc", " fast", " reassoc nsz"]) if self.is_exact else ""
        self.lanes = rng.choice([2, 3, 4, 4, 5, 6, 7, 8, 8, 8, 11, 12, 16, 16, 20, 32])
        self.lines, self.later = [], []
        self.noisy = rng.random() < 0.35
        term = self.mask() if self.is_mask else self.tree(self.wide, rng.randrange(3))
        order = list(range(self.lanes))
        if rng.random() < 0.3:
            rng.shuffle(order)
        root = self.combine([term(lane) for lane in order])
        for at, (ty, value) in enumerate(self.later):
            self.keep(ty, value, 600 + 8 * at)
        ty, alias = self.element, rng.choice(["", "noalias "])
        self.may_alias = not alias
        parameters = f"ptr %a, ptr %b, ptr {alias}%out, {ty} %s, {ty} %t, {self.result} %start"
        body = "\n".join([*self.lines, f"  ret {self.result} {root}"])
        self.text = f"define {self.result} @f({parameters}) {{\n{body}\n}}\n"

    def emit(self, ty, text):
        name = f"%{len([line for line in self.lines if line[2] == '%']) + 1}"
        self.lines.append(f"  {name} = {text}")
        if self.noisy and ty in SIZES and self.rng.random() < 0.06:
            if self.rng.random() < 0.5:
                self.later.append((ty, name))
            elif ty == self.element or not self.is_float:
                self.keep(ty, name, SIZES[ty] * self.rng.randrange(12))
        return name

    def keep(self, ty, value, offset):
        pointer = self.emit("ptr", f"getelementptr i8, ptr %out, i64 {offset}")
        self.lines.append(f"  store {ty} {value}, ptr {pointer}, align 1")

    def constant(self, ty):
        if ty[0] != "i":
            return self.rng.choice(["1.0", "2.0", "-1.0", "0.5"])
        return str(self.rng.choice([0, 1, 2, 4, 7, -1, 127, -128, self.rng.randrange(-100, 100)]))

    def leaf(self, ty):
        rng, element = self.rng, self.element
        how = rng.choice(["load"] * 8 + ["splat", "constants", "arguments", "fields"])
        if how == "constants":
            return lambda _: self.constant(ty)
        array, stride, first = rng.choice("ab"), rng.choice([1, 1, 1, 1, -1, 2, 3]), rng.randrange(3)
        rows, extension, words = rng.random() < 0.1, "fpext" if self.is_float else rng.choice(["zext", "sext"]), {}

        def load(index, loaded):
            pointer = self.emit("ptr", f"getelementptr {loaded}, ptr %{array}, i64 {index}")
            return self.emit(loaded, f"load {loaded}, ptr {pointer}, align {SIZES[loaded]}")

        def lane(at):
            if how == "fields" and element in ("i8", "i16"):
                word, field = divmod(at, 8 // SIZES[element])
                words[word] = words.get(word) or load(word, "i64")
                shifted = self.emit(
                    "i64", f"{'ashr' if rows else 'lshr'} i64 {words[word]}, {8 * SIZES[element] * field}"
                )
                value = self.emit(element, f"trunc i64 {shifted} to {element}")
            elif how in ("splat", "arguments"):
                if how == "splat" and words:
                    return words[0]
                value = "%s" if how == "splat" else rng.choice(["%s", "%t"])
            else:
                value = load(first + (self.lanes - at if stride < 0 else at * stride) + rows * (at // 4 * 5), element)
            if ty != element:
                value = self.emit(ty, f"{extension} {element} {value} to {ty}")
            return words.setdefault(0, value) if how == "splat" else value

        return lane

    def tree(self, ty, depth):
        """A function from a lane's number to its value."""
        rng = self.rng
        if not depth or self.kind == "fmul":
            return self.leaf(ty)
        left, right = self.tree(ty, depth - 1), self.tree(ty, rng.randrange(depth))
        if self.is_float:
            op = rng.choice(["fadd", "fsub", "fmul"])
        else:
            op = rng.choice(["add", "sub", "mul", "mul", "and", "or", "xor", "abd", "abd", "shift", "minmax", "select"])
        shift, minmax = rng.choice(["shl", "lshr", "ashr"]), rng.choice(["smin", "smax", "umin", "umax"])
        predicate, most = rng.choice(PREDICATES), rng.choice([8, 8 * SIZES[ty]])

        def lane(at):
            one = left(at)
            if op == "shift":
                by = rng.randrange(most)
                return self.emit(ty, f"{shift} {ty} {one}, {by}") if by else one
            other = right(at)
            if op == "abd":
                difference = self.emit(ty, f"sub {ty} {one}, {other}")
                return self.emit(ty, f"call {ty} @llvm.abs.{ty}({ty} {difference}, i1 false)")
            if op == "minmax":
                return self.emit(ty, f"call {ty} @llvm.{minmax}.{ty}({ty} {one}, {ty} {other})")
            if op == "select":
                test = self.emit("i1", f"icmp {predicate} {ty} {one}, {other}")
                return self.emit(ty, f"select i1 {test}, {ty} {other}, {ty} 3")
            if "sub" not in op and rng.random() < 0.3:
                one, other = other, one
            return self.emit(ty, f"{op} {ty} {one}, {other}")

        return lane

    def mask(self):
        rng, ty = self.rng, self.wide
        left, right = self.tree(ty, rng.randrange(2)), self.leaf(ty)
        floats = ["oeq", "une", "olt", "oge", "ugt", "ule"]
        op, predicate = (
            ("fcmp", rng.choice(floats)) if self.is_float else ("icmp", rng.choice(["eq", "ne", *PREDICATES]))
        )
        return lambda at: self.emit("i1", f"{op} {predicate} {ty} {left(at)}, {right(at)}")

    def combine(self, terms):
        rng, ty = self.rng, self.result
        if self.kind == "count":
            return self.count(terms)
        terms = ["%start"] * (rng.random() < 0.3) + terms
        is_tree, spelling = rng.random() < 0.3, rng.randrange(3)
        while len(terms) > 1:
            at = rng.randrange(len(terms) - 1) if is_tree else 0
            one, other = terms[at : at + 2]
            if self.kind in ("add", "fadd") and spelling == 0 and rng.random() < 0.4:
                terms[at : at + 2] = [
                    self.emit(ty, f"{self.kind.replace('add', 'sub')}{self.flags} {ty} {one}, {other}")
                ]
            else:
                terms[at : at + 2] = [self.step(*rng.sample([one, other], 2), spelling)]
        return terms[0]

    def step(self, one, other, spelling):
        kind, ty = self.kind, self.result
        if kind in ("any", "all") and spelling:
            arms = f"i1 true, i1 {other}" if kind == "any" else f"i1 {other}, i1 false"
            return self.emit(ty, f"select i1 {one}, {arms}")
        if kind[1:] not in ("min", "max"):
            op = {"any": "or", "all": "and", "parity": "xor"}.get(kind, kind)
            return self.emit(ty, f"{op}{self.flags} {ty} {one}, {other}")
        if spelling == 0:
            relation = "lt" if "min" in kind else "gt"
            compare, flags = (f"fcmp o{relation}", " nnan nsz") if kind[0] == "f" else (f"icmp {kind[0]}{relation}", "")
            test = self.emit("i1", f"{compare} {ty} {one}, {other}")
            return self.emit(ty, f"select{flags} i1 {test}, {ty} {one}, {ty} {other}")
        name = kind[1:] + ("num" if spelling == 1 else "imum") if kind[0] == "f" else kind
        return self.emit(ty, f"call {ty} @llvm.{name}({ty} {one}, {ty} {other})")

    def count(self, bits):
        ty, spellings = self.result, self.rng.sample(range(6), self.rng.choice([1, 1, 2]))
        total = self.rng.choice(["0", "%start", "5"])
        for bit in bits:
            spelling = self.rng.choice(spellings)
            if spelling == 0:
                total = self.emit(ty, f"select i1 {bit}, {ty} {self.emit(ty, f'add {ty} {total}, 1')}, {ty} {total}")
                continue
            extension = "zext" if spelling < 4 else "sext"
            text = f"select i1 {bit}, {ty} 1, {ty} 0" if spelling == 1 else f"{extension} i1 {bit} to {ty}"
            total = self.emit(ty, f"{'sub' if spelling in (3, 4) else 'add'} {ty} {total}, {self.emit(ty, text)}")
        return total
