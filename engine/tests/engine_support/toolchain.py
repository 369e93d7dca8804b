"""From C or IR to a program's output, through llc's code generator or through ours."""

import contextlib
import hashlib
import io
import pickle
import resource
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

RUNTIME = Path(__file__).parent / "runtime"


@dataclass(frozen=True)
class Platform:
    llc: str
    clang: str
    qemu: str


PLATFORMS = {
    "riscv64": Platform(
        "-mtriple=riscv64-linux-gnu -mattr=+m,+a,+f,+d -target-abi=lp64d",
        "--target=riscv64-linux-gnu -march=rv64imafd -mabi=lp64d",
        "qemu-riscv64",
    ),
    "aarch64": Platform(
        "-mtriple=aarch64-linux-gnu", "--target=aarch64-linux-gnu -mno-outline-atomics", "qemu-aarch64"
    ),
    "mips64el": Platform(
        "-mtriple=mips64el-linux-gnuabi64 -mcpu=mips64r6 -mattr=+msa,+fp64,+noabicalls",
        "--target=mips64el-linux-gnuabi64 -march=mips64r6 -mmsa -mno-abicalls -G0",
        "qemu-mips64el -cpu I6400",
    ),
    "x86_64": Platform("-mtriple=x86_64-linux-gnu -mcpu=x86-64", "--target=x86_64-linux-gnu", "qemu-x86_64"),
}


class StepFailed(Exception):
    """`step` is "selection", or the name of the program that failed."""

    def __init__(self, step, message):
        super().__init__(step, message)
        self.step, self.message = step, message

    def __str__(self):
        return f"{self.step}: {self.message}"


def call(command, data=b"", cpu_seconds=None, cwd=None):
    """The program's standard output. The limit is on CPU time, so that a busy machine changes no result."""

    def limit():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))

    done = subprocess.run(command, input=data, capture_output=True, cwd=cwd, preexec_fn=cpu_seconds and limit)
    if done.returncode:
        raise StepFailed(
            str(command[0]), f"status {done.returncode}\n{done.stderr.decode(errors='replace')[:3000]}"
        )
    return done.stdout


class Toolchain:
    """Builds for one target in `folder`. What does not depend on our engine is kept in `cache`."""

    def __init__(self, target, folder, cache=None, relocation="static"):
        self.target = target
        self.platform = platform = PLATFORMS[target]
        if relocation == "pic":  # on MIPS, such code is the kind that calls through the GOT
            llc, clang = (
                platform.llc.replace(",+noabicalls", ""),
                platform.clang.replace(" -mno-abicalls", ""),
            )
            self.platform = Platform(llc, clang, platform.qemu)
        self.folder = Path(folder)
        self.cache = Path(cache or self.folder / "cache")
        self.cache.mkdir(parents=True, exist_ok=True)
        self.flags = [*self.platform.llc.split(), f"-relocation-model={relocation}"]
        self.relocation = relocation

    def programs(self):
        return ["clang-19", "llc-22", "ld.lld-19", self.platform.qemu.split()[0]]

    def remembered(self, key, compute):
        """What `compute` returns or raises, worked out once for each key."""
        entry = self.cache / hashlib.sha256(repr(key).encode()).hexdigest()
        if not entry.exists():
            try:
                outcome = compute()
            except StepFailed as failure:
                outcome = failure
            draft = self.folder / "entry"
            draft.write_bytes(pickle.dumps(outcome))
            shutil.move(draft, entry)
        outcome = pickle.loads(entry.read_bytes())
        if isinstance(outcome, StepFailed):
            raise outcome
        return outcome

    def clang(self, source, *flags):
        command = ["clang-19", *self.platform.clang.split(), "-w", "-nostdlibinc", f"-I{RUNTIME}/include"]
        command += ["-fPIC" if self.relocation == "pic" else "-fno-pic", "-fno-stack-protector", *flags]
        return self.remembered(
            (command, source), lambda: call([*command, "-xc", "-", "-o", "-"], source.encode())
        )

    def ir_of(self, source, *flags):
        return self.clang(source, "-S", "-emit-llvm", *flags).decode()

    def object_of(self, source, *flags):
        return self.clang(source, "-c", *flags)

    def llc(self, text, *flags):
        return call(["llc-22", *self.flags, *flags, "-o", "-"], text.encode(), cpu_seconds=90)

    def select(self, ir, *flags):
        """Our MIR."""
        from iselwatch_engine.llc import main

        source, output = self.folder / "input.ll", self.folder / "output.mir"
        source.write_text(ir)
        with contextlib.redirect_stderr(io.StringIO()) as errors:
            status = main([*self.flags, *flags, str(source), "-o", str(output)])
        if status:
            raise StepFailed("selection", errors.getvalue())
        return output.read_text()

    def finish(self, mir, filetype="obj"):
        return self.llc(
            mir, "-x=mir", "-start-after=finalize-isel", "-verify-machineinstrs", f"-filetype={filetype}"
        )

    @cached_property
    def _runtime(self):
        flags = ("-O1", "-ffreestanding", "-ffp-contract=off")
        return [self.object_of(file.read_text(), *flags) for file in sorted(RUNTIME.glob("*.c"))]

    def run(self, *objects, cpu_seconds=20):
        """Link the objects with the runtime, and return what the program prints."""
        files = [self.folder / f"{index}.o" for index in range(len(objects) + len(self._runtime))]
        for file, content in zip(files, (*objects, *self._runtime), strict=True):
            file.write_bytes(content)
        program = self.folder / "program"
        call(["ld.lld-19", "-static", "--threads=1", "-e", "_start", *files, "-o", program])
        return call([*self.platform.qemu.split(), program], cpu_seconds=cpu_seconds, cwd=self.folder).decode()

    def our_output(self, ir, *objects, flags=()):
        return self.run(self.finish(self.select(ir, *flags)), *objects)

    def llc_output(self, ir, *objects, flags=()):
        """A program that needs more than a CPU second fails."""

        def compute():
            return self.run(self.llc(ir, "-filetype=obj", *flags), *objects, cpu_seconds=1)

        return self.remembered((self.flags, flags, ir, objects), compute)
