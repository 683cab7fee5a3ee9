"""What a variable is said to be."""

from dataclasses import replace

from tb_featimp.importers.roles import explain, explain_renamed
from tb_featimp.importers.roles.optimizers import COMMON, OPTIMIZERS, make_slot
from tb_featimp.network.description import Description, Feature, Part, Variable

TABLE = Variable((9, 4), "float32", "weight", "", names=("table",))


def slot_of_table(word, optimizer):
    return replace(TABLE, role="optimizer", slot=make_slot("table", word, optimizer, {}))


def test_every_known_slot_is_said_to_hold_something_and_to_be_no_measure():
    slots = {
        f"{name}/{word}": slot_of_table(word, name)
        for name, optimizer in OPTIMIZERS.items()
        for word in (*optimizer.always, *optimizer.optional, *COMMON)
    }
    explained = explain({"table": TABLE, **slots}, (), None, ())
    for key in slots:
        assert "this weight's" in explained[key].explanation
        assert explained[key].explanation.endswith("not used to predict, and is no measure of importance.")


def test_a_table_and_its_slots_follow_a_renamed_feature():
    feature = Feature("embeddings[0]", (Part("embedding", table="table"),))
    variables = explain({"table": TABLE, "v": slot_of_table("velocity", "Adam")}, [feature], None, ())
    description = Description(variables, (replace(feature, name="city"),), None, "")
    renamed = explain_renamed(description.with_aliases({"embeddings[0]": "city"})).variables
    assert renamed["table"].explanation == "The embedding table of city."
    assert renamed["v"].explanation == variables["v"].explanation.replace("embeddings[0]", "city")
