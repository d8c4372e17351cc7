import numpy as np

from ringfence.core.tables import CHAIN, NONE, SLOT, as_of, find, grown_map, push, put


def test_the_map_agrees_with_a_dict_as_it_grows():
    slots, expected = np.zeros(0, SLOT), {}
    for row, key in enumerate(np.random.default_rng(0).integers(1, 4000, 5000).tolist()):
        slots = grown_map(slots, len(expected) + 1)
        put(slots, key, row)
        expected[key] = row
    assert [find(slots, key) for key in range(1, 4100)] == [expected.get(key, NONE) for key in range(1, 4100)]


def test_a_list_can_be_read_as_of_any_moment():
    owners, chains, heads = np.random.default_rng(0).integers(0, 3, 600), np.zeros(600, CHAIN), [NONE] * 3
    for entry, owner in enumerate(owners):
        push(chains, entry, heads[owner])
        heads[owner] = entry
    for owner in range(3):
        for bound in range(601):
            assert as_of(chains, heads[owner], bound) == max(np.flatnonzero(owners[:bound] == owner), default=NONE)
