"""Driving on MetaDrive's procedural roads and on recorded drives."""
