"""The words of a triple. LLVM takes one that it does not know for `unknown`, and says nothing."""

import re
from difflib import get_close_matches

from iselwatch_services.errors import InputError

_VENDORS = "unknown amd apple csr fsl ibm img intel mesa meta mti nvidia oe pc scei sie suse"
_SYSTEMS = """none aix amdhsa amdpal ananas bridgeos cheriotrtos chipstar cloudabi cnk contiki cuda cygwin
    darwin dragonfly driverkit elfiamcu emscripten firmware freebsd fuchsia haiku hermit hurd ios kfreebsd
    linux liteos lv2 macos macosx managarm mesa3d mingw minix msys nacl netbsd nvcl openbsd opencl ps qurt
    rtems serenity shadermodel solaris tvos uefi visionos vulkan wasi wasip watchos win windows xros zos"""
_ENVIRONMENTS = """android androideabi cygnus code16 coreclr eabi eabihf gnu gnu_ilp32 gnuabi64 gnuabin32
    gnueabi gnueabihf gnueabihft64 gnueabit64 gnuf32 gnuf64 gnusf gnuspe gnut64 gnux32 gnullvm itanium llvm
    macabi mlibc msvc mtia musl muslabi64 muslabin32 musleabi musleabihf muslf32 muslsf muslwali muslx32
    ohos pauthtest simulator threads uclibc uclibceabi uclibceabihf amplification anyhit callable closesthit
    compute domain geometry hull intersection library mesh miss pixel raygeneration rootsignature vertex
    coff dxcontainer elf goff macho spirv wasm xcoff"""
_WORDS = f"{_VENDORS} {_SYSTEMS} {_ENVIRONMENTS}".split()
_VERSIONED = f"{_SYSTEMS} android androideabi msvc".split()
_ARCHITECTURE_ALIASES = {
    "amd64": "x86_64",
    "arm64": "aarch64",
    "ppc64le": "powerpc64le",
    "ppc64": "powerpc64",
}


def architecture_of(triple: str) -> str:
    name = triple.partition("-")[0]
    if re.fullmatch(r"amdgpu[\d.a-z]*", name):  # from LLVM 23 on, with the GPU's version
        return "amdgcn"
    return _ARCHITECTURE_ALIASES.get(name, name)


def check_triple(triple: str) -> None:
    """The engine judges the architecture."""
    parts = triple.split("-")[1:]
    for index, part in enumerate(parts):
        if not part or part in _WORDS or _is_among(part, _VERSIONED):
            continue
        close = get_close_matches(part.lower(), _WORDS, 1, 0.7)
        # A vendor may be anything, as in x86_64-redhat-linux; but a mistyped system stands in the same place.
        has_system = any(_is_among(later, _SYSTEMS.split()) for later in parts[1:])
        is_typo = get_close_matches(part.lower(), _VENDORS.split(), 1, 0.85) if has_system else close
        if index == 0 and parts[1:] and part.lower() not in _WORDS and not is_typo:
            continue
        raise InputError(
            f"target {triple!r}: LLVM would ignore {part!r}"
            + (f"; did you mean {close[0]!r}?" if close else ", which is no system or environment.")
            + " (If a newer LLVM knows it, give --allow-unknown-features.)"
        )


def _is_among(part: str, words: list[str]) -> bool:
    return part in words or re.sub(r"\d[\d.]*$", "", part) in words
