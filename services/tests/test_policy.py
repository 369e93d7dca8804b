import pytest

from iselwatch_services.errors import InputError
from iselwatch_services.gate.policy import load_policy

ENTRY = '[[known_failure]]\nsignature = "0123456789abcdef"\nreason = "why"\n'


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[limits]\ninstruction_percent = 1", "limits.instruction_percent: unknown key"),
        ('[limits]\nbytes_percent = "5%"', "limits.bytes_percent: "),
        ("[limits]\ntime_percent = -1", "limits.time_percent: "),
        (ENTRY + ENTRY.replace("reason", "raeson"), "known_failure.1.raeson: unknown key"),
        (ENTRY.replace("abcdef", ""), "known_failure.0.signature: "),
        (ENTRY + 'link = "javascript:x"', "known_failure.0.link: "),
        (ENTRY + ENTRY, "known_failure: signature 0123456789abcdef is listed twice"),
        ("[limits]\nbytes_percent = 0,5", "line 2"),
    ],
)
def test_a_mistake_is_reported_with_its_key(tmp_path, text, named):
    (tmp_path / "p.toml").write_text(text)
    with pytest.raises(InputError) as raised:
        load_policy(tmp_path / "p.toml")
    assert named in str(raised.value)
