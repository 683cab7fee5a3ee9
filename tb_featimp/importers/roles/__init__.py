"""Gives every variable a role and a plain sentence, and ties optimizer slots to their weights."""

from tb_featimp.importers.roles.classify import classify
from tb_featimp.importers.roles.sentences import explain

__all__ = ["classify", "explain"]
