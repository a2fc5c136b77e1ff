"""Links: the turns that a prompt block shows beside a hit, so that the hit is understood.

An update is a later statement on the hit's subject. A question is the turn that the hit answers. A
sequel is the reply to the hit, its outcome, or another statement about a name in it.
"""
