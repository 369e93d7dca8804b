"""Real llc builds wrapped in a script, to produce a fault on demand."""

import shlex
from pathlib import Path

from iselwatch_testing.programs import need


def faulty_llc(path, script, llc="llc-22"):
    """An llc that first runs some shell code.

    There, `$input` is the module, `selects NAME` tells whether the function NAME is to be selected, and
    `$0.calls` has a line for each module so far, probes left out.
    """
    path = Path(path)
    real = shlex.quote(need(llc))
    path.write_text(f"""#!/bin/bash
for word; do case $word in *.ll|*.bc) input=$word;; esac; done
selects() {{ grep -a -A1 "^define .*@$1(" "$input" | grep -aqvE '^(define|iselwatch.skip|  unreachable)'; }}
if [ -n "$input" ] && ! grep -aq '@probe(' "$input"; then
  wc -c < "$input" >> "$0.calls"
{script}
fi
exec {real} "$@"
""")
    path.chmod(0o755)
    return str(path)


def calls(engine):
    """The size of each module that a `faulty_llc` was given."""
    log = Path(f"{engine}.calls")
    return [int(line) for line in log.read_text().split()] if log.exists() else []


def plain_functions(names):
    """IR text with one small function per name, no two alike."""
    return "".join(
        f"define i32 @{name}(i32 %a) {{\n  %r = add i32 %a, {index + 2}\n  ret i32 %r\n}}\n"
        for index, name in enumerate(names)
    )
