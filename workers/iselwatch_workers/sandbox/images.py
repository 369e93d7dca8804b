"""Which llc programs behave the same when they are loaded as a library: see `preload`."""

import os
from dataclasses import dataclass
from functools import lru_cache

from elftools.common.exceptions import ELFError
from elftools.elf.descriptions import describe_reloc_type
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

_DF_1_PIE = 0x0800_0000


@dataclass(frozen=True)
class Image:
    program: str
    libraries: tuple[str, ...]
    digest: str  # a rebuilt program is another image
    flags_offset: int  # where the file keeps DT_FLAGS_1
    flags: int  # what that must be for a library
    on_huge_pages: bool = False

    @property
    def arguments(self) -> list[str]:
        """For `preload.load`."""
        pages = "huge" if self.on_huge_pages else "small"
        return [self.program, str(self.flags_offset), str(self.flags), pages, *self.libraries]


@lru_cache(maxsize=64)
def find_image(files: tuple[str, ...], digest: str) -> Image | None:
    """`files` holds the program, then whatever of LLVM it loads."""
    program, *others = files
    libraries = tuple(file for file in others if os.path.basename(file).startswith("libLLVM"))
    if not libraries:  # a static build starts quickly as it is
        return None
    try:
        with open(program, "rb") as file:
            elf = ELFFile(file)
            dynamic = elf.get_section_by_name(".dynamic")
            if not isinstance(dynamic, DynamicSection) or not _can_be_a_library(elf):
                return None
            for index, tag in enumerate(dynamic.iter_tags()):
                if tag["d_tag"] == "DT_FLAGS_1" and tag["d_val"] & _DF_1_PIE:
                    offset = dynamic["sh_offset"] + 16 * index + 8
                    return Image(program, libraries, digest, offset, tag["d_val"] ^ _DF_1_PIE)
    except (ELFError, OSError):  # a script, or replaced meanwhile
        pass
    return None


def _can_be_a_library(elf: ELFFile) -> bool:
    """Thread-local data, copied data and an allocator of its own all work only in the main program."""
    symbols = elf.get_section_by_name(".dynsym")
    if elf.elfclass != 64 or not isinstance(symbols, SymbolTableSection) or any(elf.iter_segments("PT_TLS")):
        return False
    defined = {symbol.name for symbol in symbols.iter_symbols() if symbol["st_shndx"] != "SHN_UNDEF"}
    kinds = {
        relocation["r_info_type"]
        for section in elf.iter_sections()
        if isinstance(section, RelocationSection)
        for relocation in section.iter_relocations()
    }
    copies = any(describe_reloc_type(kind, elf).endswith("_COPY") for kind in kinds)
    return "main" in defined and "malloc" not in defined and not copies
