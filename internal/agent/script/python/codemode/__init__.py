"""What runs inside the interpreter, around a script.

Nothing here is a security boundary: a script can change all of it, or talk to the host itself.
"""
