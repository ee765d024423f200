"""The forecasters. `base` has the protocol that they share."""
