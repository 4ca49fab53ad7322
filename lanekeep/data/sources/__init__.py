"""A reader for each kind of driving data. Other people's signs and units exist only here."""
