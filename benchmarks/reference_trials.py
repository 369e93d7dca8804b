"""Set the reference against LLVM 22's compiled code and constant folder, on random functions."""

import argparse
import tempfile
from pathlib import Path

import support  # noqa: F401

from iselwatch_testing.reference import BIG, LITTLE
from iselwatch_testing.reference_trials import PLATFORMS, Tally, against_code, against_folder

FOLDERS = {"folder": LITTLE, "folder_be": BIG}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*PLATFORMS, *FOLDERS])
    parser.add_argument("--seeds", type=int, default=10, help="each gives 40 functions with 12 inputs")
    parser.add_argument("--first", type=int, default=100, help="the first seed")
    parser.add_argument("--show", type=int, default=3, help="how many refused results to print")
    options = parser.parse_args()
    for name in options.names:
        tally = Tally()
        for seed in range(options.first, options.first + options.seeds):
            try:
                if name in FOLDERS:
                    against_folder(FOLDERS[name], seed, 40, 12, tally)
                    continue
                with tempfile.TemporaryDirectory() as folder:
                    against_code(PLATFORMS[name], seed, 40, 12, Path(folder), tally)
            except RuntimeError as error:
                print(f"{name}, seed {seed}: {error}")
        print(
            f"{name}: {tally.results} results, {tally.exact} exact, {len(tally.refused)} refused; "
            f"{tally.unfinished} runs did not return"
        )
        first_of_each = {each.partition("\n")[0]: each for each in reversed(tally.refused)}
        print(*list(first_of_each.values())[: options.show], sep="\n")


if __name__ == "__main__":
    main()
