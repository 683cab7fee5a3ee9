"""Lets tools that expect this file build the package; the metadata is in pyproject.toml."""

from setuptools import setup

setup()
