"""Bitcode under other names than .bc."""

import random
import shutil
import subprocess
from contextlib import suppress

import pytest

from iselwatch_services.corpora.sources import Sources, read_upload
from iselwatch_services.errors import InputError
from iselwatch_services.settings import Settings
from iselwatch_testing.programs import need


def read(*paths):
    return dict(Sources(paths, Settings()))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder, clang, ar = tmp_path_factory.mktemp("built"), need("clang-19"), need("llvm-ar-19")
    script = f"""
        echo 'int a(void) {{ return 1; }}' | {clang} -xc - -c -flto -o a.c.o
        echo 'int b(void) {{ return 2; }}' | {clang} -xc - -c -fembed-bitcode -target x86_64-windows -o b.obj
        echo 'int c(void) {{ return 3; }}' | {clang} -xc - -c -o native.o
        {need("llvm-cat-19")} -b a.c.o a.c.o -o two.bc
        {ar} rcS libz.a a.c.o native.o b.obj
        {ar} rcS --format=bsd libbsd.a a.c.o native.o b.obj
        {ar} rcST libthin.a a.c.o
    """
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True)
    return folder


def test_objects_and_libraries(built):
    bitcode = (built / "a.c.o").read_bytes()
    assert read(built / "a.c.o") == {"a.c.o": bitcode}
    assert read(built / "libthin.a") == {"libthin.a/a.c.o": bitcode}
    for name in ("libz.a", "libbsd.a"):
        assert read(built / name) == {
            f"{name}/a.c.o": bitcode,
            f"{name}/b.obj": read(built / "b.obj")["b.obj"],
        }


def test_a_folder_has_each_module_once_and_llvm_reads_each(built):
    found = read(built)
    assert sorted(found) == ["a.c.o", "b.obj", "two.bc", "two.bc#2"]
    for content in found.values():
        assert b"define" in subprocess.check_output([need("llvm-dis-19")], input=content)


def test_an_upload_cannot_name_the_servers_files(built, tmp_path, monkeypatch):
    for name in ("libthin.a", "libz.a"):
        shutil.copy(built / name, tmp_path / name)
    monkeypatch.chdir(built)
    with open(shutil.make_archive(tmp_path.with_name("upload"), "gztar", tmp_path), "rb") as file:
        assert sorted(dict(read_upload(file, Settings()))) == ["libz.a/a.c.o", "libz.a/b.obj"]


def test_what_holds_no_bitcode_points_to_capture(built, tmp_path):
    (tmp_path / "compile_commands.json").write_text("[]")
    for path in (tmp_path, tmp_path / "compile_commands.json", built / "native.o"):
        with pytest.raises(InputError, match="iselwatch capture"):
            read(path)


def test_a_damaged_library_is_refused(built, tmp_path):
    whole, chance, file = (built / "libz.a").read_bytes(), random.Random(1), tmp_path / "libz.a"
    for length in (40, 200, len(whole) - 200):
        file.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"damaged library|cut short"):
            read(file)
    for _ in range(100):
        at = chance.randrange(8, 120)
        file.write_bytes(whole[:at] + bytes([chance.choice(b"0/#9 \xff")]) + whole[at + 1 :])
        with suppress(InputError):
            assert all(content.startswith(b"BC") for content in read(file).values())
