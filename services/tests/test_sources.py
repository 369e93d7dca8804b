import gzip
import io
import lzma
import os
import tarfile
import zipfile

import pytest

from iselwatch_services.corpora.sources import Sources
from iselwatch_services.errors import InputError
from iselwatch_services.settings import Settings

IR = b"define void @f() {\n  ret void\n}\n"


def read(*paths, **limits):
    return dict(Sources(paths, Settings(**limits)))


def write(path, content=IR):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def archive(path, members):
    """A member that is a str is a symbolic link to that."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
            for name, content in members.items():
                info = zipfile.ZipInfo(name)
                info.external_attr = (0o120777 if isinstance(content, str) else 0o100644) << 16
                file.writestr(info, content, zipfile.ZIP_DEFLATED)
        return path
    with tarfile.open(path, "w:gz") as file:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
            info.size = len(content)
            file.addfile(info, io.BytesIO(content))
    return path


@pytest.fixture(params=["c.zip", "c.tar.gz"])
def packed(request, tmp_path):
    return lambda members: archive(tmp_path / request.param, members)


def test_a_folder_as_people_save_it(tmp_path):
    write(tmp_path / "a.ll", b"\xef\xbb\xbf" + IR.replace(b"\n", b"\r\n"))
    write(tmp_path / "sub dir/Ünï.LL")
    write(tmp_path / os.fsdecode(b"latin\xe9.ll"))
    for litter in ("._a.ll", "__MACOSX/a.ll", ".AppleDouble/a.ll", "notes.txt"):
        write(tmp_path / litter, b"litter")
    (tmp_path / ".#a.ll").symlink_to("someone@host.1234")
    (tmp_path / "sub dir/loop").symlink_to(tmp_path)
    assert read(tmp_path) == {"a.ll": IR, "sub dir/Ünï.LL": IR, "latin\\xe9.ll": IR}


def test_a_linked_folder_is_read_once_and_under_its_own_name(tmp_path):
    write(tmp_path / "corpus/z/in.ll")
    write(tmp_path / "elsewhere/out.ll")
    (tmp_path / "corpus/a").mkdir()
    (tmp_path / "corpus/a/alias").symlink_to("../z")
    (tmp_path / "corpus/a/more").symlink_to("../../elsewhere")
    assert sorted(read(tmp_path / "corpus")) == ["a/more/out.ll", "z/in.ll"]


def test_bitcode_is_never_cleaned(tmp_path):
    assert read(write(tmp_path / "a.bc", b"BC\xc0\xde\r\n")) == {"a.bc": b"BC\xc0\xde\r\n"}


def test_equal_file_names_stay_apart(tmp_path):
    assert list(read(write(tmp_path / "x/m.ll"), write(tmp_path / "y/m.ll"))) == ["x/m.ll", "y/m.ll"]


def test_an_archive_reads_like_its_folder(packed):
    members = {"./a.ll": IR, "d\\b.ll": IR, "d/link.ll": "../c.txt", "c.txt": IR, "__MACOSX/._a.ll": b"x"}
    assert read(packed(members)) == {"a.ll": IR, "d/b.ll": IR, "d/link.ll": IR}


@pytest.mark.parametrize(
    "members", [{"../a.ll": IR}, {"/a.ll": IR}, {"d/../../notes": b""}, {"a.ll": "../outside.ll"}]
)
def test_an_archive_that_escapes(packed, members):
    with pytest.raises(InputError, match="escapes the archive's folder"):
        read(packed({"good.ll": IR, **members}))


@pytest.mark.parametrize(
    ("limit", "members"),
    [
        ("max_archive_mib", {"a.ll": IR, "padding": bytes(2 << 20)}),
        ("max_module_mib", {"a.ll": bytes((1 << 20) + 1)}),
        ("max_files", {"a.ll": IR, "b.ll": IR}),
    ],
)
def test_an_archive_past_a_limit_names_the_setting(packed, limit, members):
    with pytest.raises(InputError, match=f"ISELWATCH_{limit.upper()}"):
        read(packed(members), **{limit: 1})


def test_a_truncated_archive(packed):
    path = packed({f"{index}.ll": os.urandom(5000) for index in range(5)})
    path.write_bytes(path.read_bytes()[:12_000])
    with pytest.raises(InputError, match=f"{path.name}.* is not (a )?readable"):
        read(path)


def test_zip_names_are_utf8_though_the_archive_does_not_say_so(tmp_path):
    path = archive(tmp_path / "c.zip", {"XX.ll": IR, "link.ll": "é.ll", "ü.ll": IR})
    path.write_bytes(path.read_bytes().replace(b"XX.ll", "é.ll".encode()))
    assert read(path) == {"é.ll": IR, "link.ll": IR, "ü.ll": IR}


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda tar: tar[:1024], "cut short or damaged"),
        (lambda tar: tar[:1100], "cut short or damaged"),
        (lambda tar: tar.replace(b"b.ll", b"c.ll"), "cut short or damaged"),
        (lambda tar: tar + tar, "cut short or damaged"),
        (lambda tar: gzip.compress(tar, 0).replace(b"@f", b"@g"), "CRC check failed"),
        (lambda tar: b"<html>Not Found", "starts with '<html>"),
        (lambda tar: b"", "it is empty"),
    ],
)
def test_a_damaged_tar_is_never_a_smaller_or_different_corpus(tmp_path, damage, named):
    path = archive(tmp_path / "c.tar.gz", {"a.ll": IR, "b.ll": IR})
    path.write_bytes(damage(gzip.decompress(path.read_bytes())))
    with pytest.raises(InputError, match=named):
        read(path)


def test_a_link_that_leads_nowhere(packed, tmp_path):
    with pytest.raises(InputError, match="neither a file nor a link to one"):
        read(packed({"a.ll": "a.ll"}))
    (tmp_path / "b.ll").symlink_to("gone.ll")
    with pytest.raises(InputError, match="neither a file nor a link to one"):
        read(tmp_path)


def test_zip_names_from_windows(tmp_path):
    path = archive(tmp_path / "c.zip", {"cafX.ll": IR})
    path.write_bytes(path.read_bytes().replace(b"cafX", "café".encode("cp437")))
    assert read(path) == {"café.ll": IR}


def test_nothing_that_may_hold_ir_is_passed_over(tmp_path):
    corpus = tmp_path / "corpus"
    write(corpus / "a.ll.gz", gzip.compress(IR))
    write(corpus / "b.ll.txt")
    write(corpus / "empty.bc", b"")
    inner = archive(tmp_path / "inner.tar.gz", {"d.ll.xz": lzma.compress(IR)})
    archive(corpus / "c.zip", {"c.ll": IR, "inner.tar.gz": inner.read_bytes()})
    modules = dict.fromkeys(["a.ll.gz", "b.ll.txt", "c.zip/c.ll", "c.zip/inner.tar.gz/d.ll.xz"], IR)
    assert read(corpus) == {**modules, "empty.bc": b""}
    write(corpus / "more.7z")
    with pytest.raises(InputError, match=r"more\.7z may hold IR, but cannot be read"):
        read(corpus)


def test_what_is_compressed_twice_is_held_to_the_limits(tmp_path):
    padding = gzip.compress(bytes(700_000))
    path = archive(tmp_path / "c.zip", {"a.ll.gz": padding, "b.ll.gz": padding})
    with pytest.raises(InputError, match="ISELWATCH_MAX_ARCHIVE_MIB"):
        read(path, max_archive_mib=1)
    for _ in range(3):
        path = archive(tmp_path / "c.zip", {"c.zip": path.read_bytes()})
    with pytest.raises(InputError, match="nested only 3 deep"):
        read(path)
