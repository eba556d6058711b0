"""A bag in; a corrected bag, a mirror map and a report out."""
