"""Tables of transfer scores: ATLAS's, and the user's own as people save them."""
