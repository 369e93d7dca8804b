import shutil

import pytest

from iselwatch_services.comparisons.policy import Policy
from iselwatch_services.comparisons.policy_file import load_policy, parse_policy, policy_of
from iselwatch_services.corpora.catalog import store_corpus
from iselwatch_services.corpora.sources import Sources
from iselwatch_services.errors import InputError
from iselwatch_services.settings import Settings
from iselwatch_services.signatures.narrowing import Narrowed
from iselwatch_services.store.upgrade import open_database

ENTRY = '[[known_failure]]\nsignature = "0123456789abcdef"\nreason = "why"\n'


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[limits]\ninstruction_percent = 1", "limits.instruction_percent: unknown key"),
        ('[limits]\nbytes_percent = "5%"', "limits.bytes_percent: should be a number"),
        ("[limits]\ntime_percent = -1", "limits.time_percent: "),
        (ENTRY + ENTRY.replace("reason", "raeson"), "known_failure.1.raeson: unknown key"),
        (ENTRY.replace("abcdef", ""), "known_failure.0.signature: should be 16 hexadecimal digits"),
        (ENTRY + 'link = "javascript:x"', "known_failure.0.link: should be an address"),
        (
            ENTRY.replace("[[", "[").replace("]]", "]"),
            "known_failure: should be written as [[known_failure]]",
        ),
        ("[[limits]]\nbytes_percent = 1", "limits: should be written as [limits]"),
        ("[limits]\nbytes_percent = nan", "limits.bytes_percent: "),
        (ENTRY + ENTRY, "known_failure: signature 0123456789abcdef is listed twice"),
        ("[limits]\nbytes_percent = 0,5", "line 2"),
        ("[limits]\nbytes_percent =\xa05", r"'bytes_percent =\xa05'"),
    ],
)
def test_a_mistake_is_reported_with_its_key(tmp_path, text, named):
    (tmp_path / "p.toml").write_text(text)
    with pytest.raises(InputError) as raised:
        load_policy(tmp_path / "p.toml")
    assert named in str(raised.value)


def test_a_file_from_windows_reads_the_same_or_names_its_encoding(tmp_path):
    file, text = tmp_path / "p.toml", ENTRY.replace('"why"', '"""why\nnot, café"""')
    file.write_text(text, "utf-8")
    plain = load_policy(file)
    file.write_text(text, "utf-8-sig", newline="\r\n")
    assert load_policy(file) == plain and plain.known_failure[0].reason == "why\nnot, café"
    for encoding in ("utf-16", "cp1252"):
        file.write_text(text, encoding)
        with pytest.raises(InputError, match="save it as UTF-8"):
            load_policy(file)


@pytest.fixture
def stored_policy(sqlite_url):
    db = open_database(sqlite_url)

    def find(*paths):
        corpus = store_corpus(db, "c", Sources(paths, Settings()))
        with db.read() as conn:
            return policy_of(conn, corpus)

    return find


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


@pytest.mark.parametrize(
    "name", ["iselwatch.toml", "Iselwatch.TOML", "iselwatch.toml.txt", ".iselwatch.toml"]
)
def test_a_corpus_has_the_same_policy_however_it_is_packed(tmp_path, stored_policy, name):
    corpus = tmp_path / "unpacked" / "corpus"
    write(corpus, {"a.ll": "", name: ENTRY, "part/b.ll": "", "part/iselwatch.toml": "not read"})
    contents = shutil.make_archive(tmp_path / "contents", "zip", corpus)
    folder = shutil.make_archive(tmp_path / "folder", "gztar", corpus.parent, "corpus")
    for path in (corpus, corpus.parent, corpus / "a.ll", contents, folder):
        policy, source = stored_policy(path)
        assert policy.known_failure[0].reason == "why" and f"{name} of corpus c@" in source
    assert stored_policy(corpus)[1].endswith("in place of part/iselwatch.toml")


@pytest.mark.parametrize("other", ["b/iselwatch.toml", "a/iselwatch.toml.txt"])
def test_rival_policies_are_named(tmp_path, stored_policy, other):
    write(tmp_path / "c", {"a/m.ll": "", "a/iselwatch.toml": ENTRY, other: "[limits]"})
    with pytest.raises(InputError, match=f"several policies: a/iselwatch.toml, {other}; give --policy"):
        stored_policy(tmp_path / "c")


def test_a_link_to_a_lost_policy_is_no_empty_policy(tmp_path, stored_policy):
    write(tmp_path / "c", {"m.ll": ""})
    (tmp_path / "c/iselwatch.toml").symlink_to("gone.toml")
    with pytest.raises(InputError, match="toml is neither a file nor a link to one"):
        stored_policy(tmp_path / "c")


@pytest.mark.parametrize("entry", ["__muloti4", "__atomic_*, __muloti4", " @__muloti4", "___muloti4"])
def test_a_forbidden_call_as_people_spell_it(entry):
    policy = parse_policy("p", f'forbidden_calls = ["{entry}"]')
    assert policy.forbids("__muloti4") and not policy.forbids("muloti4")


def test_forbidden_calls_inside_a_table():
    with pytest.raises(InputError, match="above the first table"):
        parse_policy("p", '[limits]\nforbidden_calls = ["x"]')


@pytest.mark.parametrize(
    ("typed", "covered"),
    [
        ("f(char*)", ["f(char*)"]),
        ("f(char*, *)", ["f(char*, int)"]),
        ("f(*)", ["f(char*)", "f(char const*)", "f(char*, int)"]),
        ("V::operator*", ["V::operator*(int)"]),
        ("V::*", ["V::operator*(int)", "V::operator[](int)"]),
    ],
)
def test_the_star_of_a_pointer_excuses_no_other_function(typed, covered):
    names = ["f(char*)", "f(char const*)", "f(char*, int)", "V::operator*(int)", "V::operator[](int)"]
    assert [name for name in names if Narrowed(function=typed).covers("m", "_Z", "t", name)] == covered


def test_a_lone_sigil_is_no_forbidden_call():
    assert Policy(forbidden_calls=["@fmod, @"]).forbidden_calls == ["fmod"]
