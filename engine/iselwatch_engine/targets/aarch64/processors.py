"""The CPUs and features that the target accepts. It selects Armv8-A with NEON for all of them."""

BASE = ("fp-armv8", "neon")

_CPUS = """
    generic a64fx ampere1 ampere1a apple-a14 apple-a15 apple-a16 apple-m1 apple-m2 apple-m3 apple-m4 carmel
    cortex-a34 cortex-a35 cortex-a53 cortex-a55 cortex-a57 cortex-a65 cortex-a72 cortex-a73 cortex-a75
    cortex-a76 cortex-a77 cortex-a78 cortex-a510 cortex-a520 cortex-a710 cortex-a715 cortex-a720 cortex-x1
    cortex-x2 cortex-x3 cortex-x4 cyclone falkor grace kryo neoverse-e1 neoverse-n1 neoverse-n2 neoverse-n3
    neoverse-v1 neoverse-v2 neoverse-v3 thunderx thunderx2t99 tsv110
"""
_FEATURES = """
    aes altnzcv bf16 bti ccdp ccidx complxnum crc crypto dit dotprod flagm fmv fp16fml fptoint fullfp16 i8mm
    jsconv lse lse2 mte outline-atomics pauth perfmon predres rand ras rcpc rdm reserve-x18 sb sha2 sha3 sm4
    spe ssbs strict-align sve sve2 v8a v8.1a v8.2a v8.3a v8.4a v8.5a v8.6a v8.7a v8.8a v8.9a v9a v9.1a v9.2a
"""

PROCESSORS = dict.fromkeys(["", *_CPUS.split()], BASE)
FEATURES = frozenset(_FEATURES.split())
