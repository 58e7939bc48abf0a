"""Sentences for large models, from a set of cities, streets, times and weathers that agree with the 3D background."""

import numpy as np

from dreamland.renderers.scenery.prompts import Look, episode_look, parse_prompt

CITIES = {  # by the kind of place
    "town": ("Ghent", "Leipzig", "Kraków", "Dunedin", "Halifax"),
    "downtown": ("Singapore", "Toronto", "São Paulo", "Seoul", "Dubai", "Nairobi", "Shanghai", "Mumbai"),
    "suburb": ("Melbourne", "Seattle", "Atlanta", "Auckland"),
    "countryside": ("Normandy", "Iowa", "Hokkaido"),
    "forest": ("Oregon", "Finland", "British Columbia"),
    "desert": ("Phoenix", "Marrakesh", "Alice Springs"),
    "japanese": ("Tokyo", "Osaka", "Nagoya"),
    "british": ("London", "Manchester", "Cambridge"),
    "parisian": ("Paris", "Lyon", "Bordeaux"),
    "mediterranean": ("Rome", "Barcelona", "Athens", "Lisbon"),
    "manhattan": ("New York", "Chicago", "Boston"),
}
WEATHERS = {
    "clear": ("under a clear sky", "in dry summer heat", "in crisp, cold air", "under a few thin clouds"),
    "cloudy": ("under scattered clouds", "under tall cumulus clouds", "in a brisk wind", "as the clouds break"),
    "overcast": ("under a flat grey sky", "under low, heavy cloud", "just before a storm"),
    "rain": ("in light drizzle", "in steady rain", "in a downpour", "in a thunderstorm", "just after a shower"),
    "fog": ("in thick fog", "in mist", "in smog"),
    "snow": ("in falling snow", "after fresh snow", "in sleet", "in a blizzard"),
}
TIMES = {
    "day": ("at noon", "in the afternoon"),
    "morning": ("at sunrise", "early in the morning"),
    "sunset": ("at sunset", "at dusk"),
    "night": ("at night", "late at night, lit by street lamps"),
}
_OPEN_ROADS = ("a country road", "a quiet highway")
_STREETS = {
    "suburb": ("a residential street", "a leafy avenue"),
    "countryside": _OPEN_ROADS,
    "forest": _OPEN_ROADS,
    "desert": _OPEN_ROADS,
}
_CITY_STREETS = ("a shopping street", "a main road", "a wide boulevard")


def _sentence(look: Look, rng: np.random.Generator) -> str:
    street = rng.choice(_STREETS.get(look.place, _CITY_STREETS))
    city = rng.choice(CITIES[look.place])
    time = rng.choice(TIMES[look.time])
    weather = rng.choice(WEATHERS[look.weather])
    return f"A dashcam photograph of {street} in {city}, {time}, {weather}."


def caption(prompt: str, seed: int) -> str:
    """What a large model is told: the user's own words, or a sentence if they are only "random" or nothing."""
    chosen, unused = parse_prompt(prompt)
    if prompt.strip() and "random" not in chosen:
        return prompt
    sentence = _sentence(episode_look(prompt, seed), np.random.default_rng(seed))
    return f"{sentence} {prompt}" if unused else sentence
