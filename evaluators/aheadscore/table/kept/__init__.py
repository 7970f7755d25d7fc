"""Scored rows as a table for users, and back: its columns, and the settings that it carries.

Counts of rows that were left out, and a hierarchy's upper levels, are true of the whole table alone. A digest of each
model's rows tells whether a table is still whole.
"""
