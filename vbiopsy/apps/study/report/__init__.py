"""A study's part of the report: verdict, errors, agreement and methods."""
