"""Answers about one model, each a plain function that the routes and the reports share."""
