"""Calling a loaded model.

A copy of this package also runs inside a model's own environment. So it imports nothing else from aheadscore, and its
modules import each other by relative names. Each call takes the model first, and gives a frame or what JSON can hold.
"""
