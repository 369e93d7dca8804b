"""Csmith's random C programs, as IR."""

from engine_support.toolchain import call


def csmith_program(toolchain, seed, vectorize=True, options=()):
    """The seed also picks the optimization level."""
    command = ["csmith", "--seed", str(seed), *options]
    source = toolchain.remembered(command, lambda: call(command, cwd=toolchain.folder)).decode()
    vectors = ("-fvectorize", "-fslp-vectorize") if vectorize else ("-fno-vectorize", "-fno-slp-vectorize")
    return toolchain.ir_of(source, f"-O{seed % 3}", "-I/usr/include/csmith", *vectors)
