"""The program around the code under test: its memory map, its IR for a machine, and how it is linked."""

import re
from collections.abc import Iterable, Iterator
from enum import IntEnum
from importlib.resources import files
from string import Template

from iselwatch_workers.checks.execute.machines import Machine, Registers

# The same in every program, so that two builds can be given the same bytes.
STATE = 0x0130_0000
RESTART, OWN_STACK, FIRST_STACK, THUNK, THEN, REGISTERS = range(0, 48, 8)  # offsets in the state
KEPT = STATE + 0x1000
AREA_SIZE = 0x1_0000
ARGUMENTS, RESULT, OUTGOING, ANSWER, ZEROS = range(STATE + AREA_SIZE, STATE + 6 * AREA_SIZE, AREA_SIZE)
_SIGNAL_STACK, _OWN_STACK_END, _OUTPUT = STATE + 0x6_0000, STATE + 0xF_F000, STATE + 0x10_0000
PLAN, PLAN_SIZE = STATE + 0x30_0000, 0x40_0000
_ARENA_SIZE, _GAP, STACK_SIZE = 0x1_0000, 0x1_0000, 0x80_0000  # a loop that runs away soon meets their end
PAGE_SIZE = 0x4000  # the largest of any emulator
_WIPED, _HEADROOM = 2048, 512

# The keys of the output. A changed word of memory has its offset in the input for a key.
BYTE, ARGUMENT, CALL, END = 0x100_0000, 0x200_0000, 0x300_0000, 0x400_0000
NO_ROOM = 75  # the exit status when a report could not be written
MOST_CALLS = 100
ANSWERS = 4
_PATIENCE = 3  # after so many inputs that hang, a function's other inputs are skipped


class Status(IntEnum):
    RETURNED = 0
    STOPPED = 1  # in a call that does not return
    CUT = 2  # after too many calls
    FAULTED = 3
    ILLEGAL = 4
    HUNG = 5
    MISSING = 6  # it called a routine that the library lacks
    SKIPPED = 7
    DIED = 8  # the process ended, so the runtime never says this


def arena_address(machine: Machine) -> int:
    """Beyond 32 bits where it can be, to show a pointer that was cut short."""
    return 0x23_9560_0000 if machine.word == 8 else 0x9560_0000


def stack_address(machine: Machine) -> int:
    """Its lowest address, which also stands for any pointer into it."""
    return arena_address(machine) - _GAP - STACK_SIZE


def stack_pointer(machine: Machine) -> int:
    return stack_address(machine) + STACK_SIZE - _HEADROOM


def function_slot(machine: Machine) -> int:
    """Where a thunk finds the function to call."""
    return PLAN + 2 * machine.word


def thread_slot(machine: Machine) -> int:
    """Where the plan has the thread pointer."""
    return PLAN + 6 * machine.word


def answer_index(calls: int) -> int:
    """Which of its answers a stand-in gives after so many calls."""
    return (calls + calls // 4) % ANSWERS


def preserved(machine: Machine, flags: str) -> list[tuple[str, Registers]]:
    """Each has 8 bytes of the state, from `REGISTERS` on."""
    groups = [machine.stack, *(group for group in machine.preserved if re.search(group.when, flags))]
    return [(name, group) for group in groups for name in group.names.split()]


def runtime_ir(machine: Machine, flags: str) -> str:
    word, linux, stack = f"i{8 * machine.word}", machine.linux, stack_address(machine)

    def pointer(address: int) -> str:
        return f"inttoptr ({word} {address} to ptr)"

    def words(*numbers: int | str) -> str:
        return ", ".join(f"{word} {number}" for number in numbers)

    addresses = {
        "RESTART": STATE + RESTART,
        "FIRST_STACK": STATE + FIRST_STACK,
        "THUNK": STATE + THUNK,
        "THEN": STATE + THEN,
        "OUTGOING": OUTGOING,
        "ANSWER": ANSWER,
        "ZEROS": ZEROS,
        "PLAN": PLAN,
        "OUTPUT": _OUTPUT,
        "WIPED": stack + STACK_SIZE - _WIPED,
        "STACK_END": stack + STACK_SIZE,
        **{f"plan_{field}": PLAN + field * machine.word for field in range(10)},
    }
    mapping = words(stack, STACK_SIZE + _GAP + _ARENA_SIZE, 3, linux.map_flags, -1, 0)
    by_array = words(f"ptrtoint (ptr @iselwatch.mapping to {word})", *[0] * 5)
    action = linux.action.format(word=word)
    catch = "  call {0} @iselwatch.transfer({0} {1}, {0} {2}, ptr @iselwatch.action, {0} 0)"
    return Template(files(__package__).joinpath("runtime.ll").read_text()).substitute(
        {name: pointer(address) for name, address in addresses.items()},
        **linux._asdict(),
        **{status.name: status.value for status in Status},
        **_assembly(machine, flags),
        W=word,
        WORD=machine.word,
        STATE_PADDING=OWN_STACK - machine.word,
        OWN_STACK=_OWN_STACK_END,
        STACK=stack,
        FILLING=words(*["u0x" + "A5" * machine.word] * 8),
        MAPPING=mapping,
        MMAP=by_array if linux.mmap_takes_array else mapping,
        ACTION=action,
        ACTION_TYPES=", ".join(field.split()[0] for field in action.split(", ")),
        SIGNAL_STACK=linux.signal_stack.format(word=word, start=_SIGNAL_STACK, size=0x4_0000),
        CATCH="\n".join(catch.format(word, linux.rt_sigaction, signal) for signal in linux.signals),
        SIGVTALRM=linux.signals[-1],
        OUTPUT_AT=_OUTPUT,
        OUTPUT_FULL=_OUTPUT + 0x1_0000,
        # Where the variables lie below the thread pointer, code finds that in the word that it points to.
        POINT_TO_ITSELF=f"%it = inttoptr {word} %thread to ptr store {word} %thread, ptr %it, align 1"
        * (machine.thread_offset is None),
        PATIENCE=_PATIENCE,
        MOST_CALLS=MOST_CALLS,
        BYTE=BYTE,
        ARGUMENT=ARGUMENT,
        CALL=CALL,
        END=END,
        NO_ROOM=NO_ROOM,
    )


def _assembly(machine: Machine, flags: str) -> dict[str, str]:
    def text(*steps: str) -> str:
        return "; ".join(steps).replace("; ", "\\0A").replace("$", "$$")

    state, stack = machine.state.format(state=STATE), machine.stack
    slots = [(name, group, REGISTERS + 8 * n) for n, (name, group) in enumerate(preserved(machine, flags))]
    to_own_stack = stack.load.format(r=stack.names, at=OWN_STACK)
    result, *others = machine.syscall_registers.split()
    # A kernel may change the registers of the number and the arguments too.
    outputs = list(dict.fromkeys([result, *others[:7]]))
    constraints = [f"={{{name}}}" for name in outputs] + [str(outputs.index(name)) for name in others[:7]]
    return {
        "START": text(
            state,
            stack.store.format(r=stack.names, at=FIRST_STACK),
            to_own_stack,
            machine.call.format(at=RESTART),
        ),
        "ENTER": text(
            state,
            *(group.load.format(r=name, at=at) for name, group, at in slots),
            machine.call.format(at=THUNK),
            state,
            *(group.store.format(r=name, at=at) for name, group, at in slots),
            to_own_stack,
            machine.call.format(at=THEN),
        ),
        "SCRAMBLE": "\n".join(_scrambling(machine, flags)),
        "SYSCALL": text(machine.syscall),
        "SET_THREAD": text(machine.set_thread),
        "SYSCALL_TYPE": "{" + ", ".join([f"i{8 * machine.word}"] * len(outputs)) + "}",
        "CONSTRAINTS": ",".join([*constraints, *(f"~{{{name}}}" for name in [*others[7:], "memory"])]),
    }


def _scrambling(machine: Machine, flags: str) -> Iterator[str]:
    """Empty assembly that wants its operands in registers, and so has them filled with junk."""
    for group in machine.scratch:
        if re.search(group.when, flags):
            numbers = [0x5C5C_0101 + n * 0x0102_0408 for n in range(group.registers)]
            junk = {
                "word": [f"i{8 * machine.word} {number}" for number in numbers],
                "double": [f"double {number}.5" for number in numbers],
                "vector": [f"<4 x i32> splat (i32 {number})" for number in numbers],
            }[group.kind]
            constraints = ",".join([group.constraint] * len(junk))
            yield f'  call void asm sideeffect "", "{constraints}"({", ".join(junk)})'


def missing_ir(names: Iterable[str]) -> str:
    """Functions, since an alias that the linker makes would lack PowerPC's second entry point."""
    # Aligned, because `__stack_chk_guard` is among them, and is read as a word.
    body = "nounwind align 16 {\n  call void @iselwatch.missing()\n  unreachable\n}\n"
    return "declare void @iselwatch.missing()\n" + "".join(
        f'define weak void @"{name}"() {body}' for name in names
    )


def linker_script() -> str:
    """What a module defines starts at fixed addresses, so that most of it lies alike in two builds."""
    after = "ALIGN(0x100000)"
    placed = {
        # Far from the module's variables, beyond which its code may write.
        ".own 0x1a80000": "*runtime.o(.data .data.* .sdata .sdata.* .bss .bss.* .sbss .sbss.*)",
        ".got 0x1aa0000": "*(.got .toc)",
        ".opd ALIGN(8)": "*(.opd)",
        ".runtime 0x1b00000": "*runtime.o(.text .text.*) *library*.o(.text .text.*) *missing.o(.text)",
        ".driver 0x1c00000": "*driver.o(.text .text.*)",
        ".text 0x1e00000": f"*(.text .text.* .ltext .ltext.*) . = ALIGN({PAGE_SIZE:#x});",
        ".strings ALIGN(0x400000)": "*(.rodata.str*)",
        f".rodata {after}": "*function.o(.rodata) *(.rodata .rodata.* .srodata .srodata.*)",
        ".scripts ALIGN(8)": "*(.debug_gdb_scripts)",  # Rust's main reads it, to keep it
        f".externals {after}": "*(.iselwatch.externals)",
        f".data {after}": "*function.o(.data .data.* .sdata .sdata.*) *(.data .data.* .sdata)",
        f".bss {after}": "*function.o(.bss .bss.* .sbss .sbss.* COMMON) *(.bss .bss.* .sbss) . += 256;",
    }
    # AT() starts a segment, or the gaps would be in the file.
    sections = (f"  {at} : AT(ADDR({at.split()[0]})) {{ {parts} }}\n" for at, parts in placed.items())
    return f"""ENTRY(iselwatch.start)
iselwatch.threads = ADDR(.tdata);
SECTIONS {{
  .state {STATE:#x} : {{ *(.iselwatch.state) }}
  .areas (NOLOAD) : {{ . += {PLAN + PLAN_SIZE - STATE:#x}; }}
{"".join(sections)}  .tdata ALIGN(0x100) : {{ *(.tdata .tdata.*) *(.tbss .tbss.*) }}
  .padding : {{ *(.iselwatch.padding) }}
  /DISCARD/ : {{ *(.eh_frame .ARM.exidx* .ARM.extab* .debug_* .note.* .comment .stack_sizes .pdr) }}
}}
"""
