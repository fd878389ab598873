import pytest
from decks import SECTION, STEEL, bar, saved, step

from romnet.errors import InputError
from romnet.formats.deck import read_deck, read_deck_mesh
from romnet.formats.deck.cards import read_cards


@pytest.mark.parametrize(
    ("text", "options", "data"),
    [
        ("*STEP, INC=100,\n NLGEOM", ["INC", "NLGEOM"], []),
        ("*Step,\n** why\n\n perturbation, \n inc=5", ["PERTURBATION", "INC"], []),
        ("*STATIC,\nDIRECT\n0.5, 1.", ["DIRECT"], [["0.5", "1."]]),
        ("*NSET, NSET=A,\ngenerate\n1, 5", ["NSET", "GENERATE"], [["1", "5"]]),
        ("*TIE, NAME=T,\nCYCLIC SYMMETRY\nA, B", ["NAME", "CYCLICSYMMETRY"], [["A", "B"]]),
        ("*BOUNDARY,\nFIXED\nA, 1", ["FIXED"], [["A", "1"]]),
        ("*CLOAD,\nFOLLOWER\nA, 1, 2", ["FOLLOWER"], [["A", "1", "2"]]),
        ("*BOUNDARY,\nFIXED, ENCASTRE", [], [["FIXED", "ENCASTRE"]]),
        ("*NSET, NSET=A,\nB, C", ["NSET"], [["B", "C"]]),
        ("*TIE, NAME=T,\nA, B", ["NAME"], [["A", "B"]]),
        ("*CLOAD,\nA, 1, 2", [], [["A", "1", "2"]]),
        ("*STEP\nHeating up", [], [["Heating up"]]),
        ("*STEP,\n** romnet: share=1", [], []),
    ],
)
def test_parameters_go_on_after_a_comma_but_data_stays_data(tmp_path, text, options, data):
    card, *_, last = read_cards(saved(tmp_path, f"{text}\n*END STEP,"))
    assert (list(card.options), [fields for _, fields in card.rows()]) == (options, data)
    assert last.place.line == text.count("\n") + 2


def test_large_rotations_on_a_continuation_line_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"lacks \*STEP, NLGEOM"):
        read_deck(saved(tmp_path, bar() + STEEL + SECTION + step(options=",\n NLGEOM")))


def test_generate_may_be_abbreviated(tmp_path):
    mesh = read_deck_mesh(saved(tmp_path, bar() + "*NSET, NSET=A, GEN\n3, 9, 2\n"))
    assert mesh.node_ids[mesh.node_sets["A"]].tolist() == [3, 5, 7, 9]
