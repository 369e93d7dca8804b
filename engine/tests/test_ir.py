"""Reading IR: the parser, the data layout, the stubs for MIR, and input that cannot be read."""

import subprocess

import pytest

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir import values
from iselwatch_engine.ir.layout import DataLayout
from iselwatch_engine.ir.reader import InputError, read_module, warm
from iselwatch_engine.ir.stubs import stub_document
from iselwatch_testing.programs import need

LAYOUT = "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128"


def read(text):
    warm()
    return read_module(text if isinstance(text, bytes) else text.encode(), "in.ll", LAYOUT)


def instructions(module, name="@f"):
    return [each for block in module.globals[name].parse_body().blocks for each in block.instructions]


def constant(text):
    module = read(f"@h = external global i8\ndefine void @f() {{ store {text}, ptr @h\nret void }}")
    return instructions(module)[0].operands[0]


@pytest.mark.parametrize(
    "text",
    [
        "i24",
        "ptr addrspace(3)",
        "[2 x <3 x half>]",
        "<{ i8, {} }>",
        "{ x86_fp80, [0 x ptr] }",
        "<vscale x 4 x i1>",
    ],
)
def test_types_print_as_they_are_written(text):
    assert str(read(f"declare {text} @f()").functions[0].function_type.result) == text


@pytest.mark.parametrize(
    ("text", "bits"),
    [
        ("double -1.5", 0xBFF8 << 48),
        ("float 0x3FB99999A0000000", 0x3DCCCCCD),
        ("float 0x7FF0000020000000", 0x7F800001),
        ("half 1.0", 0x3C00),
        ("bfloat 1.0", 0x3F80),
        ("fp128 0xL00000000000000013FFF000000000000", 0x3FFF << 112 | 1),
        ("x86_fp80 0xK3FFF8000000000000000", 0x3FFF8 << 60),
    ],
)
def test_float_constants_keep_their_bits(text, bits):
    assert constant(text).bits == bits


def test_other_constants():
    assert (constant("i8 -5").value, constant("i8 251").signed) == (251, -5)
    assert [byte.value for byte in constant(r'[3 x i8] c"\22,\\"').elements] == [*b'",\\']
    assert [lane.value for lane in constant("<3 x i32> splat (i32 7)").elements] == [7, 7, 7]
    fields = constant("<{ ptr, i1, [1 x i8] }> <{ ptr null, i1 poison, [1 x i8] zeroinitializer }>").elements
    assert list(map(type, fields)) == [values.ConstantInt, values.Undef, values.ConstantZero]
    total = constant("i64 add (i64 ptrtoint (ptr getelementptr inbounds (i16, ptr @h, i64 4) to i64), i64 1)")
    address = total.operands[0].operands[0]
    assert (total.opcode, address.opcode, address.element_type, address.block) == (
        "add",
        "getelementptr",
        ty.I16,
        None,
    )


def test_globals_and_attributes():
    module = read("""
        %pair = type { i32, ptr }
        @"a b" = internal thread_local(initialexec) constant %pair zeroinitializer,
            section "s, align 2", align 32
        @0 = extern_weak global i8
        @alias = hidden alias i32, ptr @"a b"
        define weak_odr coldcc signext i8 @f(ptr byval(%pair) align 8 %p, i16 zeroext) #0 { ret i8 0 }
        attributes #0 = { nounwind "target-cpu"="x" alignstack=16 }
        !llvm.module.flags = !{!0}
        !0 = !{i32 8, !"PIC Level", i32 2}""")
    variable, weak, alias, function = (module.globals[name] for name in ('@"a b"', "@0", "@alias", "@f"))
    assert (variable.name, variable.align) == ("a b", 32)
    assert (variable.thread_local, variable.dso_local) == ("initialexec", True)
    assert (weak.name, weak.linkage, weak.is_declaration, weak.dso_local) == ("", "extern_weak", True, False)
    assert alias.dso_local
    assert (function.linkage, function.convention, function.result_attributes) == (
        "weak_odr",
        "coldcc",
        {"signext": ""},
    )
    assert function.parameter_attributes == [{"byval": variable.value_type, "align": 8}, {"zeroext": ""}]
    assert function.attributes == {"nounwind": "", '"target-cpu"': "x", "alignstack": 16}
    assert str(function.function_type) == "i8 (ptr, i16)"
    assert module.flags == {"PIC Level": 2}


def test_instructions():
    module = read("""
        declare i32 @g(i32, ...)
        define void @f(ptr %p, <2 x i32> %v, i32) personality ptr @g {
          %slot = alloca i16, i32 %0, align 4
          br label %"the loop"
        "the loop":
          %i = phi i32 [0, %1], [%next, %"the loop"]
          %next = add nuw nsw i32 %i, 1, !note !0
          switch i32 %i, label %"the loop" [i32 5, label %end]
        end:
          %old = cmpxchg weak volatile ptr %p, i8 1, i8 2 syncscope("one") acq_rel monotonic, align 2
          %ok = extractvalue { i8, i1 } %old, 1
          %all = getelementptr [4 x i8], ptr %p, i64 0, <2 x i32> %v
          %mix = shufflevector <2 x i32> %v, <2 x i32> poison, <3 x i32> <i32 1, i32 poison, i32 0>
          %less = icmp samesign ult <2 x i32> %v, zeroinitializer
          %text = tail call i32 asm sideeffect "a, !b", "=r"()
          %r = invoke i32 (i32, ...) @g(i32 signext 1, double 2.0) ["tag"(ptr %p)]
                 to label %out unwind label %pad
        pad:
          %caught = landingpad { ptr, i32 } cleanup catch ptr null
          resume { ptr, i32 } %caught
        out:
          ret void
        }
        !0 = !{}""")
    all_ = instructions(module)
    named = {each.name: each for each in all_}
    switch, old, invoke = all_[4], named["old"], named["r"]
    assert (named["slot"].operands[0].name, named["slot"].align) == ("0", 4)
    assert named["i"].operands[1] is named["next"]
    assert named["i"].targets == [all_[0].block, switch.block]
    assert named["next"].flags == {"nuw", "nsw"}
    assert (switch.operands[1].value, switch.targets) == (5, [switch.block, old.block])
    assert (old.ordering, old.failure_ordering, old.sync_scope, old.align) == (
        "acq_rel",
        "monotonic",
        "one",
        2,
    )
    assert [str(named[name].type) for name in ("ok", "all", "mix", "less")] == [
        "i1",
        "<2 x ptr>",
        "<3 x i32>",
        "<2 x i1>",
    ]
    assert (named["mix"].indices, named["less"].predicate) == ([1, -1, 0], "ult")
    assert (named["text"].call.callee.template, named["text"].call.tail) == ("a, !b", "tail")
    assert invoke.call.function_type is module.globals["@g"].function_type
    assert invoke.call.argument_attributes == [{"signext": ""}, {}]
    assert [tag for tag, _ in invoke.call.bundles] == ["tag"]
    assert [block.name for block in invoke.targets] == ["out", "pad"]
    assert str(named["caught"].type) == "{ ptr, i32 }"


def test_debug_information_changes_nothing(tmp_path):
    def opcodes(*flags):
        command = [need("clang-19"), "-O1", "-emit-llvm", "-c", "-xc", "-", "-o", "-", *flags]
        source = b"int g(int); int f(int n) { switch (n) { case 1: n = g(n); case 7: g(n); } return n; }"
        bitcode = subprocess.run(command, input=source, capture_output=True, check=True).stdout
        return [each.opcode for each in instructions(read(bitcode))]

    assert opcodes("-g") == opcodes()
    assert "switch" in opcodes()


def test_our_layout_replaces_the_modules_before_alignments_are_fixed():
    module = read(
        'target datalayout = "e-i64:32"\ndefine i64 @f(ptr %p) {\n %x = load i64, ptr %p\n ret i64 %x }'
    )
    assert (module.data_layout, instructions(module)[0].align) == (LAYOUT, 8)


def test_text_as_editors_save_it():
    text = '; caf\xe9\r\n@g = global [2 x i8] c"\xe9"\r\n'
    assert r'@g = global [2 x i8] c"\C3\A9"' in read(b"\xef\xbb\xbf" + text.encode()).lines
    assert "@g" in read(text.replace("2 x", "1 x").encode("latin-1")).globals


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("\ndefine void @f() {\n  bogus\n}", "in.ll:3:3: error: expected instruction opcode"),
        ("define i8 @f() {\n %x = add i8 %x, 1\n ret i8 %x\n}", "'in.ll': input module cannot be verified"),
        (
            "define i8 @f() {\n %x = add i8 %x, 1\n ret i8 %x\n}\n!llvm.module.flags = !{!0}\n"
            '!0 = !{i32 2, !"Debug Info Version", i32 3}',
            "'in.ll': input module cannot be verified",
        ),
        (b"BC\xc0\xde\x35\x14", "in.ll: error: "),
        ("@g = global i8 0".encode("utf-16"), "in.ll: error: neither bitcode nor UTF-8 text"),
    ],
)
def test_bad_input_is_an_error_of_ours(data, message):
    with pytest.raises(InputError) as raised:
        read(data)
    assert str(raised.value).startswith(message)
    assert bool(raised.value.details) == ("verified" in message)


def test_sizes_and_offsets():
    layout = DataLayout("e-p:32:32-i64:32:64-v128:64")
    i64, odd, lanes = ty.I64, ty.int_type(24), ty.vector_type(3, ty.I32, False)
    struct = ty.struct_type((ty.I8, i64, odd, ty.PTR, ty.I8), False)
    assert (layout.field_offsets(struct), layout.alloc_size(struct)) == ([0, 4, 12, 16, 20], 24)
    assert layout.field_offsets(ty.struct_type(struct.elements, True)) == [0, 1, 9, 13, 17]
    assert (layout.store_size(odd), layout.alloc_size(odd)) == (3, 4)
    assert (layout.abi_align(i64), layout.abi_align(ty.int_type(128))) == (4, 4)
    assert (layout.alloc_size(lanes), layout.abi_align(ty.vector_type(4, ty.I32, False))) == (16, 8)


def test_stubs_keep_globals_and_the_blocks_whose_address_is_taken():
    module = read("""
        @table = global ptr blockaddress(@f, %2)
        @text = global [20 x i8] c"blockaddress(@f, %1)"
        define i8 @f(ptr) {
          indirectbr ptr %0, [label %2]
          ret i8 1
        }""")
    stubs = read("\n".join(stub_document(module, "riscv64", LAYOUT)))
    assert [each.opcode for each in instructions(stubs)] == ["unreachable", "unreachable"]
    assert stubs.globals["@f"].address_taken_blocks == {"block.2"}
    assert '@text = global [20 x i8] c"blockaddress(@f, %1)"' in stubs.lines


def test_a_function_with_only_a_number_gets_a_reference_that_mir_can_use():
    module = read('@0 = global [2 x i8] c"@1"\n@table = global ptr @1\ndefine void @1() {\n ret void\n}')
    (function,) = module.functions
    assert "@table = global ptr @__unnamed_1" in module.lines
    assert (function.name, function.reference) == ("", "@__unnamed_1")
    assert '@0 = global [2 x i8] c"@1"' in stub_document(module, "riscv64", LAYOUT)


def test_an_unnamed_function_takes_no_name_that_is_in_use():
    module = read("define void @0() { ret void }\ndefine void @__unnamed_0() { ret void }")
    assert [function.name for function in module.functions] == ["", "__unnamed_0"]
    assert len(module.globals) == 2
