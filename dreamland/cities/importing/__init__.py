"""A user's own glTF or OBJ city, UrbanWorld's included."""
