"""Which side of the road a place drives on. Its time zone tells its country, with no network."""

import tzfpy

from dreamland.cities.layout import Layout
from dreamland.core import checks

SIDES = {"right": 1, "left": -1}  # as `Lanes.side`
_KEEP_LEFT = {  # the tz database's zones, by their region
    "Africa": "Blantyre Dar_es_Salaam Gaborone Harare Johannesburg Kampala Lusaka Maputo Maseru Mbabane Nairobi "
    "Windhoek",
    "America": "Anguilla Antigua Barbados Cayman Dominica Grand_Turk Grenada Guyana Jamaica Montserrat Nassau "
    "Paramaribo Port_of_Spain St_Kitts St_Lucia St_Thomas St_Vincent Tortola",
    "Asia": "Bangkok Brunei Colombo Dhaka Dili Famagusta Hong_Kong Jakarta Jayapura Karachi Kathmandu Kolkata "
    "Kuala_Lumpur Kuching Macau Makassar Nicosia Pontianak Singapore Thimphu Tokyo",
    "Atlantic": "Bermuda St_Helena Stanley",
    "Europe": "Dublin Guernsey Isle_of_Man Jersey London Malta",
    "Indian": "Christmas Cocos Mahe Maldives Mauritius",
    "Pacific": "Apia Auckland Bougainville Chatham Fakaofo Fiji Funafuti Guadalcanal Kanton Kiritimati Nauru Niue "
    "Norfolk Pitcairn Port_Moresby Rarotonga Tarawa Tongatapu",
}


def keeps_left(longitude: float, latitude: float) -> bool:
    region, _, name = tzfpy.get_tz(longitude, latitude).partition("/")
    if name == "Bangkok":  # the north of Vietnam shares Thailand's zone
        is_vietnam = (latitude > 18.5 and longitude > 102) or (latitude > 16 and longitude > 105.1)
        return not is_vietnam
    return region == "Australia" or name in _KEEP_LEFT.get(region, "").split()


def side_of(layout: Layout, driving_side: str | None = None) -> int:
    """`Lanes.side` for "left" or "right", or else for the layout's country. A made-up place keeps right."""
    if driving_side is not None:
        return SIDES[checks.choice("driving_side", driving_side, SIDES)]
    return SIDES["left" if layout.origin and keeps_left(*layout.origin) else "right"]
