"""The CPUs and features that a module may name. Beyond SSE2, only POPCNT changes what is selected."""

BASELINE = ("64bit", "cmov", "cx8", "fxsr", "mmx", "sse", "sse2", "x87")
_V2 = (*BASELINE, "crc32", "cx16", "popcnt", "sahf", "sse3", "ssse3", "sse4.1", "sse4.2")
_AVX = (*_V2, "avx", "xsave")
_V3 = (*_AVX, "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe")
_V4 = (*_V3, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl")

# fmt: off
PROCESSORS = {
    **dict.fromkeys(("", "generic", "x86-64", "k8", "opteron", "nocona", "core2", "penryn"), BASELINE),
    **dict.fromkeys(("x86-64-v2", "nehalem", "corei7", "westmere", "silvermont", "goldmont"), _V2),
    **dict.fromkeys(("sandybridge", "corei7-avx", "ivybridge", "btver2"), _AVX),
    **dict.fromkeys(("x86-64-v3", "haswell", "core-avx2", "broadwell", "skylake", "alderlake"), _V3),
    **dict.fromkeys(("znver1", "znver2", "znver3"), _V3),
    **dict.fromkeys(("x86-64-v4", "skylake-avx512", "cascadelake", "icelake-client", "icelake-server"), _V4),
    **dict.fromkeys(("tigerlake", "sapphirerapids", "znver4", "znver5"), _V4),
}
OTHER_FEATURES = frozenset({
    "adx", "aes", "clflushopt", "clwb", "evex512", "fsgsbase", "invpcid", "nopl", "pclmul", "pku", "prfchw",
    "rdrnd", "rdseed", "sha", "soft-float", "sse4a", "xsavec", "xsaveopt", "xsaves",
})
# fmt: on
