"""Gives every variable a role and a plain sentence, and ties optimizer slots to their weights."""

from tb_featimp.importers.roles.classify import classify
from tb_featimp.importers.roles.sentences import explain, explain_renamed, variable_title

__all__ = ["classify", "explain", "explain_renamed", "variable_title"]
