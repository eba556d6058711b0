"""Rooms, sensors and a robot."""
