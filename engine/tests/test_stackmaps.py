"""Stack map operands of illegal types, read back from the locations that the finished object names.

The program overwrites the shadow of each stack map with a call to a routine that prints every register and
the frame. The locations then say where in that dump each value must be.
"""

import json
import struct

import pytest

from engine_support.toolchain import StepFailed, Toolchain, call
from iselwatch_testing.programs import need

# Each operand's type, and its size in bytes. The legal ones show whether the indices move.
OPERANDS = [
    ("<4 x double>", 32),
    ("i64", 8),
    ("<3 x float>", 12),
    ("<16 x i64>", 128),
    ("i128", 16),
    ("i1", 1),
    ("<2 x double>", 16),
]
DATA = bytes(1 if n % 128 == 0 else (37 * n + 1) % 251 for n in range(128 * len(OPERANDS)))
REGISTER, INDIRECT = 1, 3
FRAME_BYTES = 1024

# Saves the integer registers by DWARF number, then the vector registers, and reports them with the frame.
PROBES = {
    "aarch64": (
        [
            "sub sp, sp, #768",
            *(f"str x{n}, [sp, #{8 * n}]" for n in range(31)),
            "add x0, sp, #768",
            "str x0, [sp, #248]",
        ]
        + [f"str q{n}, [sp, #{256 + 16 * n}]" for n in range(32)]
        + ["mov x1, sp", "bl report"]
    ),
    "x86_64": (
        ["sub $768, %rsp"]
        + [
            f"mov %{name}, {8 * n}(%rsp)"
            for n, name in enumerate(["rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"])
        ]
        + [f"mov %r{n}, {8 * n}(%rsp)" for n in range(8, 16)]
        + [f"movups %xmm{n}, {256 + 16 * n}(%rsp)" for n in range(16)]
        + ["lea 776(%rsp), %rdi", "mov %rdi, 56(%rsp)", "mov %rsp, %rsi", "and $-16, %rsp", "call report"]
    ),
}
FIRST_VECTOR = {"aarch64": 64, "x86_64": 17}
STACK_POINTER = {"aarch64": 31, "x86_64": 7}

DRIVER = """
int printf(const char *, ...); void exit(int); void f(const void *), probe(void);
__attribute__((aligned(128))) const unsigned char data[] = {%(data)s};
static void hex(int byte) { printf("%%x%%x", byte >> 4, byte & 15); }
void report(const unsigned char *frame, const unsigned char *registers) {
  for (int i = 0; i < 768; i++) hex(registers[i]);
  for (int i = 0; i < %(frame)d; i++) hex(frame[i]);
  printf("\\n");
  exit(0);
}
__asm__(".text\\n.globl probe\\nprobe: %(probe)s");
int main(void) { volatile char padding[%(frame)d]; padding[0] = 0; f(data); return padding[0] + 1; }
"""


def program(intrinsic):
    lines = []
    for n, (type_, _) in enumerate(OPERANDS):
        lines += [f"%p{n} = getelementptr i8, ptr %p, i64 {128 * n}", f"%v{n} = load {type_}, ptr %p{n}"]
    live = ", ".join(f"{type_} %v{n}" for n, (type_, _) in enumerate(OPERANDS))
    if intrinsic == "stackmap":
        lines.append(f"call void (i64, i32, ...) @llvm.experimental.stackmap(i64 7, i32 16, {live})")
    else:
        lines.append(
            f"call void (i64, i32, ptr, i32, ...) "
            f"@llvm.experimental.patchpoint.void(i64 7, i32 16, ptr null, i32 0, {live})"
        )
    return "\n".join(["define void @f(ptr %p) {", *lines, "ret void", "}"])


def section(elf, wanted):
    """The offset of a section in an ELF64 file, and its address."""
    (table,), (size, count, names) = struct.unpack_from("<Q", elf, 40), struct.unpack_from("<3H", elf, 58)
    headers = [struct.unpack_from("<IIQQQ", elf, table + size * index) for index in range(count)]
    (header,) = [each for each in headers if elf[headers[names][4] + each[0] :].startswith(wanted + b"\0")]
    return header[4], header[3]


def decode(elf):
    """The address of the one record in .llvm_stackmaps, and its locations: kind, size, register, offset."""
    start, _ = section(elf, b".llvm_stackmaps")
    version, functions, constants, records, address = struct.unpack_from("<B3xIIIQ", elf, start)
    assert (version, functions, constants, records) == (3, 1, 0, 1)
    identifier, offset, count = struct.unpack_from("<QI2xH", elf, start + 40)
    assert identifier == 7
    return address + offset, [struct.unpack_from("<BxHH2xi", elf, start + 56 + 12 * n) for n in range(count)]


def run_to_the_record(toolchain, code):
    """The record's locations, and the bytes in each when the program reaches it."""
    target, path = toolchain.target, toolchain.folder / "program"
    fields = {"data": ",".join(map(str, DATA)), "frame": FRAME_BYTES, "probe": "\\n".join(PROBES[target])}
    with pytest.raises(StepFailed, match="status 1"):  # as linked, it runs through the shadow
        toolchain.run(code, toolchain.object_of(DRIVER % fields, "-O1"))
    elf = bytearray(path.read_bytes())
    site, locations = decode(elf)
    symbols = {
        line.split()[2]: int(line.split()[0], 16)
        for line in call(["llvm-nm-22", "--defined-only", path]).decode().splitlines()
    }
    distance = symbols["probe"] - site
    jump = (
        struct.pack("<I", 0x94000000 | distance // 4 & 0x3FFFFFF)
        if target == "aarch64"
        else struct.pack("<Bi", 0xE8, distance - 5)
    )
    offset, address = section(elf, b".text")
    elf[offset + site - address : offset + site - address + len(jump)] = jump
    path.write_bytes(elf)
    dump = bytes.fromhex(call([toolchain.platform.qemu, path]).decode())

    def register(number):
        at = 8 * number if number < FIRST_VECTOR[target] else 256 + 16 * (number - FIRST_VECTOR[target])
        return dump[at:]

    def contents(kind, size, number, offset):
        if kind == REGISTER:
            return register(number)[:size]
        assert kind == INDIRECT
        base, stack = (int.from_bytes(register(n)[:8], "little") for n in (number, STACK_POINTER[target]))
        return dump[768 + base + offset - stack :][:size]

    return locations, [contents(*location) for location in locations]


@pytest.mark.parametrize("encoding", ["registers", "slots"])
@pytest.mark.parametrize("intrinsic", ["stackmap", "patchpoint"])
@pytest.mark.parametrize("target", PROBES)
def test_live_values_are_where_the_stack_map_says(tmp_path, target, intrinsic, encoding):
    toolchain = Toolchain(target, tmp_path)
    for name in (*toolchain.programs(), "llvm-nm-22"):
        need(name)
    layout = tmp_path / "layout.json"
    mir = toolchain.select(
        program(intrinsic), "-verify-dag", f"-stackmap-encoding={encoding}", f"-stackmap-layout={layout}"
    )
    locations, contents = run_to_the_record(toolchain, toolchain.finish(mir))
    (record,) = json.loads(layout.read_text())
    assert [n for value in record["values"] for n in value["locations"]] == list(range(len(locations)))
    assert (len(locations) == len(OPERANDS)) == (encoding == "slots")
    for n, ((type_, size), value) in enumerate(zip(OPERANDS, record["values"], strict=True)):
        assert value["operand"] == n
        assert b"".join(contents[at] for at in value["locations"])[:size] == DATA[128 * n :][:size], type_


def test_llc_itself_fails_on_these(tmp_path):
    need("llc-22")
    with pytest.raises(StepFailed, match="Do not know how to split this operator's operand"):
        Toolchain("aarch64", tmp_path).llc(program("stackmap"))
