"""`inbox notify`: tells a person, wherever they are, when work needs them."""
