"""Gives every variable a role and a plain sentence, and ties optimizer slots to their weights."""

from tb_featimp.model.roles.classify import classify
from tb_featimp.model.roles.sentences import explain

__all__ = ["classify", "explain"]
