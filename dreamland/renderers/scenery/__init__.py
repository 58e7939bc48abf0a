"""What is drawn: the ground, the background, models, textures and light."""
