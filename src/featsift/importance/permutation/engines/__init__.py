"""Ways to predict a table in which one feature group is shuffled. `choice.py` picks the fastest."""
