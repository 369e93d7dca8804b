"""Programs that need Debian's C and C++ libraries, and its unwinder."""

from pathlib import Path

from engine_support.toolchain import Toolchain, call

#: Debian's names for the targets.
TRIPLES = {
    "riscv64": "riscv64-linux-gnu",
    "aarch64": "aarch64-linux-gnu",
    "mips64el": "mipsisa64r6el-linux-gnuabi64",
    "x86_64": "x86_64-linux-gnu",
}


class HostedToolchain(Toolchain):
    """Its code is position-independent, which on MIPS is the only kind that links with the libraries."""

    def __init__(self, target, folder, cache=None, relocation="pic"):
        super().__init__(target, folder, cache, "pic" if target == "mips64el" else relocation)
        self.driver = ["clang++-19", *self.platform.clang.split(), f"--target={TRIPLES[target]}", "-w"]

    def has_libraries(self):
        return Path(call([*self.driver, "-print-file-name=libstdc++.a"]).decode().strip()).is_absolute()

    def clang(self, source, *flags):
        command = [*self.driver, "-fPIC" if self.relocation == "pic" else "-fno-pic", *flags]
        return self.remembered(
            (command, source), lambda: call([*command, "-xc++", "-", "-o", "-"], source.encode())
        )

    def run(self, *objects, cpu_seconds=20):
        files = [self.folder / f"{index}.o" for index in range(len(objects))]
        for file, content in zip(files, objects, strict=True):
            file.write_bytes(content)
        program = self.folder / "program"
        call([*self.driver, "-static", "--ld-path=ld.lld-19", "-Wl,--threads=1", *files, "-o", program])
        return call([*self.platform.qemu.split(), program], cpu_seconds=cpu_seconds, cwd=self.folder).decode()
