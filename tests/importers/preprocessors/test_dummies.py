import pytest

from tb_featimp.importers.preprocessors.columns import Column
from tb_featimp.importers.preprocessors.dummies import DROPPED, group_dummies


def grouped(shares, raw_names=()):
    """Groups columns that a StandardScaler met with these means. None is for one that is no flag."""
    columns = [
        Column.of(name).standardised(0.5, 0.1) if p is None else Column.of(name).standardised(p, p * (1 - p))
        for name, p in shares.items()
    ]
    return {c.source: c.categories and c.categories.words for c in group_dummies(columns, {}, raw_names)}


@pytest.mark.parametrize(
    ("shares", "expected"),
    [
        ({"Home_rent": 0.4, "Home_owner": 0.6}, {"Home": ("rent", "owner")}),
        ({"Home_owner": 0.5, "Home_rent": 0.3}, {"Home": (DROPPED, "owner", "rent")}),
        ({"near_sea_FAR": 0.5, "near_sea_IN BAY": 0.3}, {"near_sea": (DROPPED, "FAR", "IN BAY")}),
        (
            {"Travel_Travel_Often": 0.2, "Travel_Travel_Rarely": 0.7},
            {"Travel": (DROPPED, "Travel_Often", "Travel_Rarely")},
        ),
        (
            {"cut_Good": 0.2, "cut_Very_Good": 0.2, "cut_Ideal": 0.4},
            {"cut": (DROPPED, "Good", "Very_Good", "Ideal")},
        ),
        (
            {"loan_grade_A": 0.5, "loan_grade_B": 0.5, "loan_use_car": 0.3, "loan_use_tv": 0.2},
            {"loan_grade": ("A", "B"), "loan_use": (DROPPED, "car", "tv")},
        ),
        ({"age": None, "smoker_yes": 0.2}, {"age": None, "smoker": (DROPPED, "yes")}),
        ({"own_car_Y": 0.2, "own_home_Y": 0.3}, {"own_car": (DROPPED, "Y"), "own_home": (DROPPED, "Y")}),
    ],
)
def test_dummies_become_one_column(shares, expected):
    assert grouped(shares) == expected


@pytest.mark.parametrize(
    "shares",
    [
        {"price_max": None, "price_min": None},
        {"has_car": 0.2, "has_phone": 0.3},
        {"uses_app": 0.7, "uses_web": 0.6},
        {"credit_card": 0.4, "age": None},
        {"Home": None, "Home_owner": 0.5, "Home_rent": 0.5},
    ],
)
def test_other_columns_stay_apart(shares):
    assert grouped(shares) == dict.fromkeys(shares)


def test_a_table_settles_where_the_name_ends():
    shares = {"job_self_farm": 0.1, "job_self_shop": 0.2}
    assert grouped(shares, {"job"}) == {"job": (DROPPED, "self_farm", "self_shop")}
