"""Hiding a small failing function in a large one, to be found again by reduction."""

import random
import re

_OPERATIONS = ("add", "sub", "mul", "xor", "and", "or", "shl", "lshr")
_INSTRUCTION = re.compile(r"^  [%a-z]", re.MULTILINE)


def count_instructions(module, function):
    return len(_INSTRUCTION.findall(_definition(module, function)["body"]))


def bury(module, function, size=200, seed=0):
    """The function among arithmetic, memory accesses, calls, diamonds and loops, `size` instructions in all.

    Its arguments now come out of the filler, except scalable vectors, whose loads have faults of their own.
    """
    found = _definition(module, function)
    filler = _Filler(random.Random(seed))
    lines = found["body"].strip("\n").split("\n")
    parameters, loads = ["i64 %f.x", "i64 %f.y", "i64* %f.memory"], []
    for index, parameter in enumerate(filter(None, found["parameters"].split(", "))):
        kind, _, name = parameter.rpartition(" ")
        if "vscale" in kind:
            parameters.append(parameter)
        else:
            parameters.append(f"{kind}* %f.in{index}")
            loads.append((name, kind, index))
    spare = size - count_instructions(module, function) - 2 * len(loads)
    first = next(index for index, line in enumerate(lines) if re.match(r"  (br|ret) ", line))
    between = 2 * first + 7
    body = filler.stretch((spare - between) // 2)
    for name, kind, index in loads:
        body.append(f"  %f.at{index} = getelementptr {kind}, {kind}* %f.in{index}, i64 {filler.pick()}")
        body.append(f"  {name} = load {kind}, {kind}* %f.at{index}")
    body += filler.diamond()  # or a load would fold into its user, and fail as another node
    for line in lines[:first]:
        body += [line, *filler.stretch(2)]
    body += [*lines[first:-1], *filler.stretch(spare - between - (spare - between) // 2), lines[-1]]
    header = f"{found['head']}({', '.join(parameters)}){found['tail']}"
    buried = "\n".join([header, *body, "}"])
    opaque = re.search(r"\bptr\b", module)
    text = module.replace(found[0], buried) + "declare i64 @elsewhere(i64)\n"
    return re.sub(r"(?:<[^<>]*>|\w+)\*+", "ptr", text) if opaque else text


def _definition(module, function):
    name = re.escape(function)
    pattern = (
        rf'(?P<head>define [^@]*@"?{name}"?)\((?P<parameters>.*)\)(?P<tail>.*\{{)(?P<body>(?s:.*?))\n\}}'
    )
    return re.search(pattern, module)


class _Filler:
    def __init__(self, chance):
        self._chance = chance
        self._values = ["%f.x", "%f.y"]
        self._count = 0

    def pick(self):
        return self._chance.choice(self._values[-6:])

    def stretch(self, size):
        lines = []
        while left := size - sum(line.startswith("  ") for line in lines):
            shapes = [self._operation] * 8 + [self._call] + [self._load, self._store] * (left >= 2)
            lines += self._chance.choice(shapes + [self.diamond, self._loop] * (left >= 8))()
        return lines

    def _fresh(self):
        self._count += 1
        return f"f.{self._count}"

    def _define(self, text):
        self._values.append(f"%{self._fresh()}")
        return f"  {self._values[-1]} = {text}"

    def _operation(self):
        operation = self._chance.choice(_OPERATIONS)
        second = (
            self._chance.randrange(1, 30) if "sh" in operation else self._chance.choice(self._values[:-1])
        )
        return [self._define(f"{operation} i64 {self._values[-1]}, {second}")]

    def _call(self):
        return [self._define(f"call i64 @elsewhere(i64 {self.pick()})")]

    def _address(self):
        name = f"%{self._fresh()}"
        return name, f"  {name} = getelementptr i64, i64* %f.memory, i64 {self.pick()}"

    def _load(self):
        name, line = self._address()
        return [line, self._define(f"load i64, i64* {name}")]

    def _store(self):
        name, line = self._address()
        return [line, f"  store i64 {self._values[-1]}, i64* {name}"]

    def diamond(self):
        n, a, b = self._fresh(), self.pick(), self.pick()
        return [
            f"  %{n}.c = icmp ult i64 {a}, %f.y",
            f"  br i1 %{n}.c, label %{n}.then, label %{n}.else",
            f"{n}.then:",
            f"  %{n}.t = call i64 @elsewhere(i64 {a})",
            f"  br label %{n}.join",
            f"{n}.else:",
            f"  %{n}.e = mul i64 {b}, 7",
            f"  br label %{n}.join",
            f"{n}.join:",
            self._define(f"phi i64 [ %{n}.t, %{n}.then ], [ %{n}.e, %{n}.else ]"),
        ]

    def _loop(self):
        n, start = self._fresh(), self.pick()
        return [
            f"  br label %{n}.before",
            f"{n}.before:",
            f"  br label %{n}.loop",
            f"{n}.loop:",
            f"  %{n}.i = phi i64 [ {start}, %{n}.before ], [ %f.{self._count + 1}, %{n}.loop ]",
            f"  store volatile i64 %{n}.i, i64* %f.memory",
            self._define(f"add i64 %{n}.i, 3"),
            f"  %{n}.c = icmp ult i64 {self._values[-1]}, %f.x",
            f"  br i1 %{n}.c, label %{n}.loop, label %{n}.after",
            f"{n}.after:",
        ]
