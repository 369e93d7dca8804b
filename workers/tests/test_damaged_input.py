"""Seeded damage to real input: each reader keeps its properties, and raises no error but its own."""

import random

from iselwatch_testing.fuzzing import mutate, samples


def test_every_reader_survives(tmp_path):
    for reader, sound in samples(tmp_path, 10).items():
        assert all(sound), reader.__name__
        dice = random.Random(1)
        for content in [*sound, *(mutate(dice.choice(sound), sound, dice, flood=300) for _ in range(150))]:
            reader(content)
