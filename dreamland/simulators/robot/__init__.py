"""A wheeled robot in a city, in PyBullet."""
