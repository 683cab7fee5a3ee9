"""The scalers, encoders and column names that are saved beside a model, read as data.

`files` reads them and `contents` recognises them. `scikit` turns a fitted object into a `Preparation`, and
`splice` puts that before any network that takes a matrix. Which files go with a model is a question of
evidence, which `data.preparation` answers.
"""
