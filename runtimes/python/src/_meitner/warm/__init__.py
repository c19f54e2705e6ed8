"""A warm process: it imports a function's libraries once, and then forks its instances.

An instance must behave as if it had done those imports itself. So `trial` leaves out each module
whose import does what a fork cannot share, and `inheritance` turns away each function that would
have made the imports come out differently.
"""
